from typing import Any

from nightround.metrics.confusion import Confusion, ConfusionMetric


class NegativePredictiveValue(ConfusionMetric):
    """TN / (TN + FN): the share of negative answers that are right."""

    name = "npv"
    label = "NPV"
    shortfall_label = "wrong negative answers"
    harm = "is probably wrong in more of its negative answers"

    @classmethod
    def from_matrix(cls, matrix: Confusion) -> tuple[Any, Any]:
        return matrix.false_negative, 1 - matrix.called
