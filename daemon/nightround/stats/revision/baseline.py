"""What a labelled reference leads us to expect of outcomes: the prior of recalibration, and alarm limits."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nightround.stats.alarms import allowance, evidence
from nightround.stats.arrays import Array, Floats, Ints
from nightround.stats.logistic import Logistic, log_loss, logit, sigmoid
from nightround.stats.revision.recursion import Jumps, Recursion
from nightround.stats.revision.regret import curvature_of, widest_prior
from nightround.stats.sessions import session_means, session_weights
from nightround.stats.tasks import Task

# Hospitals differ by far more than the reference's sampling error, so the prior may be much wider than the
# paper's. Jumps are rarer and larger, which follows a sudden fault sooner and wanders less without one.
JUMPS = Jumps(probability=0.001, size=1)
WIDEST_PRIOR_IN_SESSIONS = 20
HORIZON_SESSIONS = 1000
PROBABILITY_MARGIN = 1e-4  # an output of exactly 0 or 1 must not dominate a batch
MARGINS = np.array([0.5, 0.25, 0.25])  # in tolerances: the excess error's, then that of a shift either way
ALARM_RANGE = 4  # mean reference errors, beyond which a regression error is no further evidence
TALLY_RANGE = 25  # and beyond which it adds no more to the observed error


@dataclass(frozen=True)
class OutcomeBaseline:
    """The fields from `logit_centre` on are used for two classes only."""

    reference_error: float
    floor: float
    limits: Floats
    """The highest mean of each surprise that the reference explains, plus its margin."""
    logit_centre: float
    logit_scale: float
    prior_means: Floats
    """Everyone's, then each group's."""
    prior_covariance: Floats
    curvature: float

    @classmethod
    def fit(
        cls,
        task: Task,
        predictions: Floats,
        labels: Array,
        *,
        session: Ints,
        subject: Array,
        tolerance: float,
        group: Ints | None = None,
        groups: int = 0,
        regret_budget: float = 0.05,
        pool_size: int = 11,
    ) -> Self:
        """Arrays have a row per record. `group` holds indexes below `groups`, or -1 for none."""
        weights = session_weights(session)
        error = float(np.average(task.loss(predictions, labels), weights=weights))
        baseline = cls(error, 0.0, np.empty(0), 0.0, 1.0, np.empty((1 + groups, 0)), np.empty((0, 0)), 0.0)
        if task.exclusive and predictions.shape[1] == 2:
            members = [] if group is None else [group == index for index in range(groups)]
            baseline = baseline._with_prior(predictions, labels, weights, members, regret_budget, pool_size)
        return baseline._with_limits(task, predictions, labels, session, subject, tolerance)

    @property
    def recalibrates(self) -> bool:
        return self.prior_means.size > 0

    @property
    def largest_loss(self) -> float:
        return max(TALLY_RANGE * self.reference_error, 1e-12)

    def recursion(self, cohort: int) -> Recursion:
        return Recursion(self.prior_means[cohort], self.prior_covariance, JUMPS)

    def rows(self, predictions: Floats) -> Floats:
        score = (certified_logit(predictions) - self.logit_centre) / self.logit_scale
        return np.column_stack([np.ones(len(score)), score])

    def to_line(self) -> Floats:
        """The matrix that turns coefficients into the intercept and slope on the certified logit."""
        return np.array([[1, -self.logit_centre / self.logit_scale], [0, 1 / self.logit_scale]])

    def log_returns(self, task: Task, predictions: Floats, labels: Array, session: Ints) -> Floats:
        """A batch's evidence against each limit, (tests, stakes), whatever the order of its records."""
        surprises = session_means(self._surprises(task, predictions, labels), session)
        return np.asarray(evidence(surprises, self.floor, self.limits).sum(axis=0))

    def _surprises(self, task: Task, predictions: Floats, labels: Array) -> Floats:
        """Per record and within [-1, 1]: the excess error and, of two classes, a shift towards either."""
        loss = task.loss(predictions, labels)
        if task.spatial or not task.probabilities:
            return (loss / self._alarm_range).clip(max=1)[:, np.newaxis]
        # Against the errors that the probabilities own up to, so that harder cases alone are no surprise.
        if not task.exclusive:
            owned = np.abs(task.decide(predictions) - predictions).mean(axis=1)
            return np.asarray(loss - owned)[:, np.newaxis]
        if not self.recalibrates:
            owned = 1 - predictions[np.arange(len(loss)), task.decide(predictions)]
            return np.asarray(loss - owned)[:, np.newaxis]
        locked = sigmoid(self.rows(predictions) @ self.prior_means[0])
        owned = np.abs(task.decide(predictions) - locked)
        return np.column_stack([loss - owned, labels - locked, locked - labels])

    @property
    def _alarm_range(self) -> float:
        return max(ALARM_RANGE * self.reference_error, 1e-12)

    def _with_limits(
        self, task: Task, predictions: Floats, labels: Array, session: Ints, subject: Array, tolerance: float
    ) -> Self:
        surprises = session_means(self._surprises(task, predictions, labels), session)
        cluster = np.unique(subject, return_inverse=True)[1][np.unique(session, return_index=True)[1]]
        # One invented session, as bad as can be, stands for the rare errors that a small reference lacks.
        surprises = np.vstack([surprises, np.ones(surprises.shape[1])])
        explained = surprises.mean(axis=0) + allowance(surprises, np.append(cluster, -1))
        floor, unit = (0.0, self._alarm_range) if task.spatial or not task.probabilities else (-1.0, 1.0)
        return replace(self, floor=floor, limits=explained + MARGINS[: len(explained)] * tolerance / unit)

    def _with_prior(
        self,
        predictions: Floats,
        labels: Array,
        weights: Floats,
        members: list[Array],
        regret_budget: float,
        pool_size: int,
    ) -> Self:
        score = certified_logit(predictions)
        scaled = replace(self, logit_centre=float(score.mean()), logit_scale=max(float(score.std()), 0.1))
        rows = scaled.rows(predictions)
        # A pull towards "already calibrated", worth a few sessions, keeps a separable reference finite.
        calibrated = np.array([scaled.logit_centre, scaled.logit_scale])
        locked = Logistic(calibrated, np.eye(2), rows, labels, weights)
        mean = locked.mode()
        shape = np.linalg.inv(locked.hessian(mean))
        budget = regret_budget * float(np.average(log_loss(rows @ mean, labels), weights=weights))
        curvature = curvature_of(rows, weights)
        scales = np.geomspace(1e-9, 1, 400) * weights.sum() / WIDEST_PRIOR_IN_SESSIONS
        covariance = widest_prior(shape, JUMPS, curvature, budget, HORIZON_SESSIONS, pool_size, scales)
        precision = np.linalg.inv(covariance)
        means = np.tile(mean, (len(self.prior_means), 1))
        for cohort, member in enumerate(members, start=1):
            means[cohort] = Logistic(mean, precision, rows[member], labels[member], weights[member]).mode()
        return replace(scaled, prior_means=means, prior_covariance=covariance, curvature=curvature)


def certified_logit(predictions: Floats) -> Floats:
    return logit(predictions[:, 1], PROBABILITY_MARGIN)
