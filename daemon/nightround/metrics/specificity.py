from typing import Any

from nightround.metrics.confusion import Confusion, ConfusionMetric


class Specificity(ConfusionMetric):
    """TN / (TN + FP): the share of negative cases that the model clears."""

    name = "specificity"
    label = "specificity"
    shortfall_label = "false positives"
    harm = "probably gives more false positives"

    @classmethod
    def from_matrix(cls, matrix: Confusion) -> tuple[Any, Any]:
        return matrix.false_positive, 1 - matrix.positive
