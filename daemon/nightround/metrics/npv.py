from __future__ import annotations

from typing import TYPE_CHECKING

from nightround.metrics.base import Cases, Metric

if TYPE_CHECKING:
    from nightround.stats.arrays import Floats


class NegativePredictiveValue(Metric):
    """TN / (TN + FN): the share of negative answers that are right."""

    name = "npv"
    label = "NPV"
    shortfall_label = "wrong negative answers"
    harm = "is probably wrong in more of its negative answers"

    @classmethod
    def ratio(cls, cases: Cases) -> tuple[Floats, Floats]:
        return cases.false_negative, 1 - cases.called
