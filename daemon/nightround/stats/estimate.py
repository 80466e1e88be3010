"""Moved to `nightround.estimator`."""

from nightround.estimator import INTERVAL_Z, ErrorModel, Features  # noqa: F401


def implied_loss(task, prediction, belief, residual):  # type: ignore[no-untyped-def]
    return task.implied_loss(prediction, belief, residual)
