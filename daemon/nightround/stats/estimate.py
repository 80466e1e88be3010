"""The certified model's error, estimated without labels.

Each record gets an expected loss. The estimate is the mean of it over sessions, so it can be kept as a sum.
The value is fitted to be right on average over a stream, and is no verdict on the one record.
"""

import math
from dataclasses import dataclass

import numpy as np

from nightround.stats.arrays import Floats
from nightround.stats.tasks import Task

INTERVAL_Z = 1.645  # two-sided 90%
BOUND = 4.0  # in units of `unit`; only the verifiers' verdict may grow beyond it


@dataclass(frozen=True)
class Features:
    """What a record shows of the certified model's error. The first sign is the verifiers' own verdict."""

    blend: Floats
    """Each verifier's share of the consensus."""
    residual: Floats
    """For regression, the consensus' mean absolute error on the reference, by column."""
    unit: float
    """The size of a plain mistake: 1/2 for a decision, twice the usual error for regression."""
    familiar: float
    """The novelty that few records of the reference exceed."""

    def read(self, task: Task, certified: Floats, verifiers: Floats, novelty: Floats) -> Floats:
        """(records, signs), all in the unit of the loss."""
        consensus = np.tensordot(self.blend, verifiers, 1)
        verdict = implied_loss(task, certified, consensus, self.residual)
        doubt = implied_loss(task, certified, certified, self.residual)
        shared_doubt = implied_loss(task, consensus, consensus, self.residual)
        objection = np.tanh(3 * (verdict - shared_doubt).clip(0) / self.unit) * self.unit / 2
        bounded, gap, discord = np.minimum(
            [verdict, task.distance(certified, consensus), self.blend @ task.distance(verifiers, consensus)],
            BOUND * self.unit,
        )
        strange = np.tanh(np.maximum(novelty / self.familiar - 1, 0))
        features = [verdict, np.minimum(verdict, self.unit), doubt, shared_doubt, objection, gap, discord]
        features += [strange * bounded, strange * doubt, strange * self.unit]
        if task.kind == "classification":
            # Sensitivity and specificity need the error to be right for each answer, not only overall.
            decided = task.decide(certified)
            features += [self.unit * (decided == answer) for answer in range(certified.shape[1])]
        return np.column_stack(features)


@dataclass(frozen=True)
class ErrorModel:
    features: Features
    weights: Floats
    intercept: float
    floor: float
    ceiling: float
    level: float
    """The mean expected loss on the reference."""
    level_error: float
    """The standard error of `level`, with a subject's sessions as one cluster."""
    own_error: float
    """The estimator's standard error on streams whose error has hardly risen."""
    own_error_growth: float
    """What it gains for each unit of rise."""
    own_error_unfamiliar: float
    """What it gains, upwards only, where all inputs are unfamiliar and the verifiers may be as lost."""
    residual_sd: float
    """The standard deviation of one session's loss about its expected loss."""

    def expected_loss(self, task: Task, certified: Floats, verifiers: Floats, novelty: Floats) -> Floats:
        """Per record, from predictions (records, width) and (verifiers, records, width)."""
        features = self.features.read(task, certified, verifiers, novelty)
        return np.asarray(np.clip(self.intercept + features @ self.weights, self.floor, self.ceiling))

    def interval(
        self, mean: float, standard_error: float, sessions: float = math.inf, unfamiliar: float = 0.0
    ) -> tuple[float, float]:
        """Where the true error lies with 90% confidence, given the mean expected loss of some sessions.

        It holds both for the error in the long run and, given their number, for that of these very sessions.
        `unfamiliar` is the share of them whose inputs were.
        """
        sampling = max(standard_error, self.residual_sd / math.sqrt(sessions))
        own = math.hypot(self.own_error, self.own_error_growth * abs(mean - self.level))
        below = math.hypot(sampling, self.level_error, own)
        above = math.hypot(below, self.own_error_unfamiliar * unfamiliar)
        # A fault seldom makes a model better, so a low estimate from unfamiliar inputs is no comfort.
        wary = mean + unfamiliar * max(self.level - mean, 0)
        return max(mean - INTERVAL_Z * below, 0.0), wary + INTERVAL_Z * above


def implied_loss(task: Task, prediction: Floats, belief: Floats, residual: Floats) -> Floats:
    """Per record, the loss to expect of a prediction if the label follows `belief`."""
    if task.kind == "regression":
        return np.asarray(np.hypot(prediction - belief, residual).mean(axis=-1))
    decided = task.decide(prediction)
    if task.kind == "multilabel":
        return np.asarray(np.where(decided, 1 - belief, belief).mean(axis=-1))
    return np.asarray(1 - np.take_along_axis(belief, decided[..., np.newaxis], axis=-1)[..., 0])
