"""What an output means: how it decides, when it is wrong, and how far two outputs lie apart.

Predictions always have the shape (..., records, width):

- classification: a probability for each of two or more classes; a label is a class index, (records,)
- multilabel: an independent probability for each label; a label is a row of 0 and 1, (records, width)
- regression: one or more values in the target's unit; a label is a row of values, (records, width)
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nightround.stats.arrays import Array, Floats

Kind = Literal["classification", "multilabel", "regression"]


@dataclass(frozen=True)
class Task:
    kind: Kind
    threshold: float | None = None
    """Where the decision turns: a probability of the second class or of a label, or a value of the target."""

    def decide(self, prediction: Floats) -> Array:
        """A class index per record, or else whether each column is above the threshold."""
        if self.kind == "classification":
            if self.threshold is None:
                return np.asarray(prediction.argmax(axis=-1))
            return (prediction[..., 1] > self.threshold).astype(np.intp)
        return prediction > (0.5 if self.threshold is None else self.threshold)

    def loss(self, prediction: Floats, label: Array) -> Floats:
        """Per record: 1 for a wrong class, the share of wrong labels, or the absolute error."""
        if self.kind == "classification":
            return np.asarray(self.decide(prediction) != label, float)
        guess = prediction if self.kind == "regression" else self.decide(prediction).astype(float)
        return np.asarray(np.abs(guess - label).mean(axis=-1))

    def distance(self, one: Floats, other: Floats) -> Floats:
        """Per record: total variation between probabilities, or the absolute difference."""
        gap = np.abs(one - other)
        return np.asarray(gap.sum(axis=-1) / 2 if self.kind == "classification" else gap.mean(axis=-1))
