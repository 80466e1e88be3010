from __future__ import annotations

from typing import TYPE_CHECKING

from nightround.metrics.base import Cases, Metric

if TYPE_CHECKING:
    from nightround.stats.arrays import Floats
    from nightround.tasks import Task


class Dice(Metric):
    """2 TP / (2 TP + FP + FN) over a structure's pixels, averaged over sessions. Two empty masks score 1."""

    name = "dice"
    label = "Dice"
    shortfall_label = "missing overlap"
    harm = "probably outlines less accurately"
    counts_everyone = True

    @classmethod
    def suits(cls, task: Task) -> bool:
        return task.spatial

    @classmethod
    def ratio(cls, cases: Cases) -> tuple[Floats, Floats]:
        return cases.loss, cases.everyone
