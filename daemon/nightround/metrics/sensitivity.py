from typing import Any

from nightround.metrics.confusion import Confusion, ConfusionMetric


class Sensitivity(ConfusionMetric):
    """TP / (TP + FN): the share of positive cases that the model finds. Also called recall."""

    name = "sensitivity"
    label = "sensitivity"
    shortfall_label = "missed positives"
    harm = "probably misses more true cases"

    @classmethod
    def from_matrix(cls, matrix: Confusion) -> tuple[Any, Any]:
        return matrix.false_negative, matrix.positive
