from __future__ import annotations

from typing import TYPE_CHECKING

from nightround.metrics.base import Cases, Metric

if TYPE_CHECKING:
    from nightround.stats.arrays import Floats


class Specificity(Metric):
    """TN / (TN + FP): the share of negative cases that the model clears."""

    name = "specificity"
    label = "specificity"
    shortfall_label = "false positives"
    harm = "probably gives more false positives"

    @classmethod
    def ratio(cls, cases: Cases) -> tuple[Floats, Floats]:
        return cases.false_positive, 1 - cases.positive
