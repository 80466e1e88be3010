from __future__ import annotations

from typing import TYPE_CHECKING

from nightround.metrics.base import Cases, Metric

if TYPE_CHECKING:
    from nightround.stats.arrays import Floats
    from nightround.tasks import Task


class Error(Metric):
    """The mean of the task's loss: the share of wrong answers, or the absolute error."""

    name = "error"
    label = "error"
    shortfall_label = "error"
    harm = "is probably wrong more often"
    higher_is_better = False
    counts_everyone = True
    always_watched = True

    @classmethod
    def suits(cls, task: Task) -> bool:
        return True

    @classmethod
    def ratio(cls, cases: Cases) -> tuple[Floats, Floats]:
        return cases.loss, cases.everyone
