"""One class for each record, of two or more."""

import numpy as np

from nightround.stats.arrays import Array, Bools, Floats
from nightround.tasks.base import Activation, Task, activate

SUM_SLACK = 0.02  # half-precision arithmetic, or probabilities rounded to two places


class Classification(Task):
    """The loss is 1 for a wrong class. A threshold applies to the second of two classes."""

    name = "classification"
    exclusive = True

    @property
    def prediction_form(self) -> str:
        return f"a probability for each of {', '.join(self.part_names)}, adding up to 1"

    @property
    def label_form(self) -> str:
        return f"one of {', '.join(self.part_names)}"

    def decode(self, raw: Array, activation: Activation = "none") -> Floats:
        """A single column is the probability of the second class."""
        values = activate(np.asarray(raw, float), activation)
        return super().decode(np.hstack([1 - values, values]) if values.shape[1] == 1 else values)

    def well_formed(self, predictions: Floats) -> Bools:
        with np.errstate(all="ignore"):
            adds_up = np.abs(predictions @ np.ones(predictions.shape[-1]) - 1) <= SUM_SLACK
        return np.asarray(super().well_formed(predictions) & adds_up)

    def parse_labels(self, given: Array) -> Array:
        """From a name or a code for each record, or from one-hot rows in the order of `classes`."""
        if given.size == len(given):
            return self.look_up(given.reshape(-1, 1), self.class_indices)[:, 0]
        one_hot = super().parse_labels(given)
        self.require(one_hot.sum(axis=1, keepdims=True) == 1)
        return np.asarray(one_hot.argmax(axis=1))

    def targets(self, labels: Array) -> Floats:
        return np.asarray(labels[..., np.newaxis] == np.arange(self.width), float)

    def decide(self, predictions: Floats) -> Array:
        if self.threshold is None:
            return np.asarray(predictions.argmax(axis=-1))
        return np.asarray(predictions[..., 1] > self.threshold, np.intp)

    def part_losses(self, predictions: Floats, labels: Array) -> Floats:
        return np.asarray(self.decide(predictions) != labels, float)[..., np.newaxis]

    def implied_part_losses(self, predictions: Floats, belief: Floats, residual: Floats) -> Floats:
        return 1 - np.take_along_axis(belief, self.decide(predictions)[..., np.newaxis], axis=-1)

    def distance(self, one: Floats, other: Floats) -> Floats:
        """Total variation."""
        return np.asarray(np.abs(one - other) @ np.full(one.shape[-1], 0.5))

    def disagree(self, one: Floats, other: Floats) -> Bools:
        return np.asarray(self.decide(one) != self.decide(other))
