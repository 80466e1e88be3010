from __future__ import annotations

from typing import TYPE_CHECKING

from nightround.metrics.base import Cases, Metric

if TYPE_CHECKING:
    from nightround.stats.arrays import Floats


class Sensitivity(Metric):
    """TP / (TP + FN): the share of positive cases that the model finds. Also called recall."""

    name = "sensitivity"
    label = "sensitivity"
    shortfall_label = "missed positives"
    harm = "probably misses more true cases"

    @classmethod
    def ratio(cls, cases: Cases) -> tuple[Floats, Floats]:
        return cases.false_negative, cases.positive
