from typing import Any

from nightround.metrics.confusion import Confusion, ConfusionMetric


class PositivePredictiveValue(ConfusionMetric):
    """TP / (TP + FP): the share of positive answers that are right. Also called precision."""

    name = "ppv"
    label = "PPV"
    shortfall_label = "wrong positive answers"
    harm = "is probably wrong in more of its positive answers"

    @classmethod
    def from_matrix(cls, matrix: Confusion) -> tuple[Any, Any]:
        return matrix.false_positive, matrix.called
