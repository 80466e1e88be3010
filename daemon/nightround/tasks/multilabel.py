"""Several findings for each record, each present or absent."""

import numpy as np

from nightround.stats.arrays import Array, Floats
from nightround.tasks.base import Task


class Multilabel(Task):
    """The loss is the share of wrong labels (Hamming loss)."""

    name = "multilabel"

    def part_losses(self, predictions: Floats, labels: Array) -> Floats:
        return np.asarray(np.abs(self.decide(predictions).astype(float) - labels))

    def implied_part_losses(self, predictions: Floats, belief: Floats, residual: Floats) -> Floats:
        return np.where(self.decide(predictions), 1 - belief, belief)
