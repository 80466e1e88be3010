"""Fits what late outcomes are held against: the prior of recalibration, and the limits of its alarm."""

from dataclasses import replace

import numpy as np

from nightround.bundle.outcome_baseline import JUMPS, OutcomeBaseline, certified_logit
from nightround.metrics import calls_positives
from nightround.stats.alarms import allowance
from nightround.stats.arrays import Array, Bools, Floats, Ints
from nightround.stats.logistic import Logistic, log_loss
from nightround.stats.revision.regret import curvature_of, widest_prior
from nightround.stats.sessions import session_means, session_weights
from nightround.tasks import Task

WIDEST_PRIOR_IN_SESSIONS = 20  # hospitals differ by far more than the reference's sampling error
HORIZON_SESSIONS = 1000
MARGINS = np.array([0.5, 0.25, 0.25])  # in tolerances: the excess error's, then that of a shift either way


def fit_outcome_baseline(
    task: Task,
    predictions: Floats,
    labels: Array,
    *,
    session: Ints,
    subject: Array,
    groups: list[Bools],
    tolerance: float,
    regret_budget: float,
    pool: int,
) -> OutcomeBaseline:
    """Arrays have a row per record, and `groups` says who is in each subgroup."""
    weights, loss = session_weights(session), task.loss(predictions, labels)
    error = float(np.average(loss, weights=weights))
    baseline = OutcomeBaseline(error, np.empty(0), 0, 1, np.empty((1 + len(groups), 0)), np.empty((0, 0)), 0)
    if task.exclusive and task.width == 2:
        baseline = _with_prior(baseline, predictions, labels, weights, groups, regret_budget, pool)

    excess = session_means(
        baseline.watched(task, loss, labels) - baseline.expected(task, predictions), session
    )
    cluster = np.unique(subject, return_inverse=True)[1][np.unique(session, return_index=True)[1]]
    # One invented session, as bad as can be, stands for the rare errors that a small reference lacks.
    excess = np.vstack([excess, np.ones(excess.shape[1])])
    explained = excess.mean(axis=0) + allowance(excess, np.append(cluster, -1))
    margin = MARGINS[: len(explained)] * tolerance / (1 if calls_positives(task) else baseline.alarm_range)
    return replace(baseline, limits=explained + margin)


def _with_prior(
    baseline: OutcomeBaseline,
    predictions: Floats,
    labels: Array,
    weights: Floats,
    groups: list[Bools],
    regret_budget: float,
    pool: int,
) -> OutcomeBaseline:
    score = certified_logit(predictions[:, 1])
    scaled = replace(baseline, logit_centre=float(score.mean()), logit_scale=max(float(score.std()), 0.1))
    rows = scaled.rows(predictions)
    # A pull towards "already calibrated", worth a few sessions, keeps a separable reference finite.
    locked = Logistic(np.array([scaled.logit_centre, scaled.logit_scale]), np.eye(2), rows, labels, weights)
    mean = locked.mode()
    shape = np.linalg.inv(locked.hessian(mean))
    budget = regret_budget * float(np.average(log_loss(rows @ mean, labels), weights=weights))
    curvature = curvature_of(rows, weights)
    scales = np.geomspace(1e-9, 1, 400) * weights.sum() / WIDEST_PRIOR_IN_SESSIONS
    covariance = widest_prior(shape, JUMPS, curvature, budget, HORIZON_SESSIONS, pool, scales)
    precision = np.linalg.inv(covariance)
    of_groups = [Logistic(mean, precision, rows[own], labels[own], weights[own]).mode() for own in groups]
    return replace(
        scaled, prior_means=np.array([mean, *of_groups]), prior_covariance=covariance, curvature=curvature
    )
