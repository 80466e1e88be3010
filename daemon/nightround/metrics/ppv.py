from __future__ import annotations

from typing import TYPE_CHECKING

from nightround.metrics.base import Cases, Metric

if TYPE_CHECKING:
    from nightround.stats.arrays import Floats


class PositivePredictiveValue(Metric):
    """TP / (TP + FP): the share of positive answers that are right. Also called precision."""

    name = "ppv"
    label = "PPV"
    shortfall_label = "wrong positive answers"
    harm = "is probably wrong in more of its positive answers"

    @classmethod
    def ratio(cls, cases: Cases) -> tuple[Floats, Floats]:
        return cases.false_positive, cases.called
