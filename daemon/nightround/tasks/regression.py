"""One or more values for each record, all in one unit."""

import numpy as np

from nightround.stats.arrays import Array, Floats
from nightround.tasks.base import Task


class Regression(Task):
    """The loss is the absolute error."""

    name = "regression"
    probabilities = False

    def part_losses(self, predictions: Floats, labels: Array) -> Floats:
        return np.asarray(np.abs(predictions - labels))

    def implied_part_losses(self, predictions: Floats, belief: Floats, residual: Floats) -> Floats:
        return np.asarray(np.hypot(predictions - belief, residual))
