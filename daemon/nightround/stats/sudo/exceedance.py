"""A regression seen as two classes: at or below a clinical threshold, and above it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nightround.stats.arrays import Floats, Ints
from nightround.stats.sudo.normal import normal_cdf


@dataclass(frozen=True)
class Exceedance:
    """Predictions and labels have the shape (records, 1)."""

    threshold: float
    spread: float
    """The root mean square of the model's error on the reference."""

    @classmethod
    def fit(cls, predictions: Floats, labels: Floats, threshold: float) -> Self:
        if predictions.shape[1] != 1:
            raise ValueError(f"a threshold applies to one value, and this output has {predictions.shape[1]}")
        return cls(threshold, max(float(np.sqrt(np.mean((predictions - labels) ** 2))), 1e-12))

    def probabilities(self, predictions: Floats) -> Floats:
        above = normal_cdf(((predictions[:, 0] - self.threshold) / self.spread).clip(-10, 10))
        return np.column_stack([1 - above, above])

    def classes(self, labels: Floats) -> Ints:
        return (labels[:, 0] > self.threshold).astype(np.intp)
