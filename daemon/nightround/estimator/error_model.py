"""From a record's features to its expected loss, and from the mean of those to an interval.

The estimate is a mean over sessions, so it can be kept as a sum. It is fitted to be right on average over
a stream, and is no verdict on the one record.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from nightround.errors import NightroundError
from nightround.estimator.features import FEATURES, Features
from nightround.stats.arrays import Floats
from nightround.tasks import Task
from nightround.tasks.base import activate

VERSION = 2
INTERVAL_Z = 1.645  # two-sided 90%
UNRELIABLE_SHARE = 0.25  # of unfamiliar inputs; the reference has 1%, and another hospital seldom over 10%
QUESTIONS = 12
QUESTION_PIXELS = 16


@dataclass(frozen=True)
class KnownEstimates:
    """Made-up predictions, and all that the release which built the bundle computed from them."""

    predictions: Floats
    """(the certified model and then each verifier, questions, width)"""
    answers: Floats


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
    chance_error: float = 0.0
    """The error of answers that have nothing to do with the patient."""
    version: int = 1
    known: KnownEstimates | None = None

    def expected_loss(
        self, task: Task, certified: Floats, verifiers: Floats, novelty: Floats, channel_stats: Floats
    ) -> Floats:
        """Per record, from predictions (records, width) and (verifiers, records, width)."""
        return self.combine(self.features.read(task, certified, verifiers, novelty, channel_stats))

    def combine(self, features: Floats) -> Floats:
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
        # A fault seldom makes a model better. Where it makes every model sure, they may all be guessing.
        fall = max(self.level - mean, 0)
        guessing = (fall / self.level) ** 3 * max(self.chance_error - self.level, 0) if fall else 0
        return max(mean - INTERVAL_Z * below, 0.0), mean + unfamiliar * (fall + guessing) + INTERVAL_Z * above

    def is_reliable(self, unfamiliar: float) -> bool:
        """Unfamiliar inputs can fool the verifiers too, in ways that no simulated fault has shown."""
        return unfamiliar < UNRELIABLE_SHARE

    def sealed(self, task: Task) -> "ErrorModel":
        """With this release's version and known answers."""
        shape = (1 + len(self.features.blend), QUESTIONS, _small(task).width)
        rng = np.random.default_rng(0)
        scores = rng.normal(size=shape[1:]) + rng.normal(size=shape) * np.linspace(0, 3, QUESTIONS)[:, None]
        scale = 1 if task.probabilities else self.features.unit
        predictions = np.array([activate(scale * each, task.activation) for each in scores])
        known = KnownEstimates(predictions, self._answers(task, predictions))
        return replace(self, version=VERSION, known=known)

    def check(self, task: Task) -> None:
        """Refuses an estimator that this release would not compute as the one that fitted it did."""
        if self.version > VERSION or not FEATURES.keys() >= set(self.features.names):
            raise NightroundError("A later release fitted this bundle's error estimate. Upgrade Nightround.")
        if self.known:
            answers, known = self._answers(task, self.known.predictions), self.known.answers
            if answers.shape != known.shape or not np.allclose(
                answers, known, 1e-6, 1e-9 * self.features.unit
            ):
                raise NightroundError(
                    "This release does not reproduce the known answers of the bundle's error estimate. "
                    "Use the release that built the bundle, or rebuild it with `nightround build`."
                )

    def _answers(self, task: Task, predictions: Floats) -> Floats:
        ramp = np.linspace(0, 1, predictions.shape[1])
        slopes = self.features.noise_slopes
        channel_stats = np.outer(8 * ramp - 4, np.ones(1 if slopes is None else len(slopes)))
        novelty = 3 * ramp[::-1] * self.features.familiar
        features = self.features.read(_small(task), predictions[0], predictions[1:], novelty, channel_stats)
        intervals = [
            self.interval(2 * self.level * share, self.level_error, 100, 1 - share) for share in ramp
        ]
        return np.column_stack([features, self.combine(features), intervals])


def _small(task: Task) -> Task:
    """The same formulas on masks of a few pixels."""
    if not task.spatial:
        return task
    return replace(task, width=task.parts * QUESTION_PIXELS, mask_shape=(QUESTION_PIXELS,))
