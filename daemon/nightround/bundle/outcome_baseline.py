"""What a labelled reference leads us to expect of outcomes: the prior of recalibration, and alarm limits."""

from dataclasses import dataclass

import numpy as np

from nightround.metrics import calls_positives
from nightround.stats.arrays import Array, Floats
from nightround.stats.logistic import logit, sigmoid
from nightround.stats.revision.recursion import Jumps, Recursion
from nightround.tasks import Task

# Jumps are rarer and larger than the paper's, which follows a sudden fault sooner and wanders less without.
JUMPS = Jumps(probability=0.001, size=1)
PROBABILITY_MARGIN = 1e-4  # an output of exactly 0 or 1 must not dominate a batch
ALARM_RANGE = 4  # mean reference errors, beyond which a value's or a mask's error is no further evidence


@dataclass(frozen=True)
class OutcomeBaseline:
    """The fields from `logit_centre` on are used for two classes only."""

    reference_error: float
    limits: Floats
    """By how much the mean of each of `watched` may exceed that of `expected`."""
    logit_centre: float
    logit_scale: float
    prior_means: Floats
    """Everyone's, then each group's."""
    prior_covariance: Floats
    curvature: float

    @property
    def recalibrates(self) -> bool:
        return self.prior_means.size > 0

    @property
    def alarm_range(self) -> float:
        return max(ALARM_RANGE * self.reference_error, 1e-12)

    def recursion(self, cohort: int) -> Recursion:
        return Recursion(self.prior_means[cohort], self.prior_covariance, JUMPS)

    def rows(self, predictions: Floats) -> Floats:
        score = (certified_logit(predictions[:, 1]) - self.logit_centre) / self.logit_scale
        return np.column_stack([np.ones(len(score)), score])

    def to_line(self) -> Floats:
        """The matrix that turns coefficients into the intercept and slope on the certified logit."""
        return np.array([[1, -self.logit_centre / self.logit_scale], [0, 1 / self.logit_scale]])

    def watched(self, task: Task, loss: Floats, second_class: Array) -> Floats:
        """(records, tests): the loss and, of two classes, whether it was the second or the first."""
        if not calls_positives(task):
            return (loss / self.alarm_range).clip(max=1)[:, np.newaxis]
        return np.column_stack([loss, second_class, 1 - second_class] if self.recalibrates else [loss])

    def expected(self, task: Task, predictions: Floats) -> Floats:
        """What the probabilities themselves expect of `watched`, so that harder cases are no surprise."""
        if not calls_positives(task):
            return np.zeros((len(predictions), 1))
        if not self.recalibrates:
            return task.implied_loss(predictions, predictions, np.empty(0))[:, np.newaxis]
        locked = sigmoid(self.rows(predictions) @ self.prior_means[0])
        return np.column_stack([np.abs(task.decide(predictions) - locked), locked, 1 - locked])


def certified_logit(probability: Floats) -> Floats:
    return logit(probability, PROBABILITY_MARGIN)
