"""What metrics are computed from: one output's records, with their outcomes known or expected."""

import numpy as np

from nightround.metrics import Cases, calls_positives
from nightround.stats.arrays import Array, Floats
from nightround.tasks import Task

TINY = 1e-6


def observed_cases(task: Task, told: Floats, labels: Array, part: int | None) -> Cases:
    """`part` is the positive class, or the one label, value or structure to judge. None is the whole."""
    losses = task.part_losses(told, labels)
    if part is None:
        return Cases.of_loss(losses.mean(axis=1))
    loss = losses[:, 0 if task.exclusive else part]
    if not calls_positives(task):
        return Cases.of_loss(loss)
    return Cases(loss, _called(task, told, part), task.targets(labels)[:, part], told[:, part])


def expected_cases(
    task: Task, told: Floats, belief: Floats, residual: Floats, loss: Floats, part: int | None
) -> Cases:
    """The estimated `loss` says how likely a mistake is, and the verifiers' `belief` says which."""
    if part is None:
        return Cases.of_loss(loss)
    if task.exclusive:
        called, rivals = _called(task, told, part), belief.clip(TINY, 1 - TINY)
        rivals[np.arange(len(told)), task.decide(told)] = 0
        wrong = loss.clip(0, 1)
        positive = called * (1 - wrong) + wrong * rivals[:, part] / (rivals @ np.ones(task.width))
        return Cases(loss, called, positive, told[:, part])
    implied = task.implied_part_losses(told, belief, residual) + TINY
    own = np.minimum(loss * implied[:, part] / implied.mean(axis=1), task.max_loss)
    if not calls_positives(task):
        return Cases.of_loss(own)
    called = _called(task, told, part)
    return Cases(own, called, np.abs(called - own), told[:, part])


def _called(task: Task, told: Floats, part: int) -> Floats:
    decided = task.decide(told)
    return np.asarray(decided == part if task.exclusive else decided[:, part], float)
