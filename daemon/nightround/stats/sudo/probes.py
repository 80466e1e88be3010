"""Many logistic probes, fitted and scored together."""

from typing import Literal

import numpy as np

from nightround.stats.arrays import Bools, Floats, Ints
from nightround.stats.logistic import Logistic, sigmoid

ProbeMetric = Literal["auc", "accuracy", "precision"]
BLOCK_VALUES = 2_000_000


def probe_scores(
    features: Floats, negatives: Ints, positives: Ints, heldout: Floats, truth: Bools, metric: ProbeMetric
) -> Floats:
    """Each probe's metric on the held-out set. Its row of `negatives` and `positives` indexes `features`."""
    rows = np.hstack([negatives, positives])
    labels = np.repeat([0.0, 1.0], [negatives.shape[1], positives.shape[1]])
    step = max(1, BLOCK_VALUES // max(rows.shape[1] * features.shape[1], len(heldout)))
    scores = np.empty(len(rows))
    for start in range(0, len(rows), step):
        weights, intercepts = fit_probes(features[rows[start : start + step]], labels)
        scores[start : start + step] = PROBE_METRICS[metric](
            weights @ heldout.T + intercepts[:, np.newaxis], truth
        )
    return scores


def fit_probes(rows: Floats, labels: Floats) -> tuple[Floats, Floats]:
    """Weights and intercepts for rows (probes, rows, features), minimising log loss + |weights|² / 2."""
    probes, count, width = rows.shape
    centre = rows.mean(axis=1)
    centred = rows - centre[:, np.newaxis]
    coordinates = centred
    if width > count:  # the weights lie in the span of the rows, so a basis of that span will do
        gram = centred @ centred.mT
        jitter = 1e-12 * (1 + np.trace(gram, axis1=1, axis2=2))
        coordinates = np.linalg.cholesky(gram + np.multiply.outer(jitter, np.eye(count)))
    design = np.concatenate([np.ones((probes, count, 1)), coordinates], axis=2)
    precision = np.diag([1e-12] + [1.0] * coordinates.shape[2])
    problem = Logistic(np.zeros((probes, len(precision))), precision, design, labels)
    mode = problem.mode()
    weights = mode[:, 1:]
    if width > count:  # at the optimum, the weights are the rows weighted by their residuals
        residuals = labels - sigmoid(problem.scores(mode))
        weights = (residuals[:, np.newaxis] @ centred)[:, 0]
    return weights, mode[:, 0] - np.vecdot(weights, centre)


def auc(scores: Floats, truth: Bools) -> Floats:
    """Per row of scores. Tied scores share their mean rank."""
    order = scores.argsort(axis=1)
    ranks = np.broadcast_to(np.arange(len(truth), dtype=float), scores.shape)
    rises = np.diff(np.take_along_axis(scores, order, axis=1), axis=1) > 0
    if not rises.all():
        edge = np.ones((len(scores), 1), bool)
        first = np.maximum.accumulate(np.where(np.hstack([edge, rises]), ranks, 0), axis=1)
        last = np.minimum.accumulate(np.where(np.hstack([rises, edge]), ranks, np.inf)[:, ::-1], axis=1)
        ranks = (first + last[:, ::-1]) / 2
    positives = truth.sum()
    wins = np.vecdot(ranks, truth[order]) - positives * (positives - 1) / 2
    return np.asarray(wins / (positives * (len(truth) - positives)))


def accuracy(scores: Floats, truth: Bools) -> Floats:
    return np.asarray(((scores > 0) == truth).mean(axis=1))


def precision(scores: Floats, truth: Bools) -> Floats:
    """0 where a probe calls nothing positive."""
    called = scores > 0
    return np.asarray((called & truth).sum(axis=1) / called.sum(axis=1).clip(min=1))


PROBE_METRICS = {"auc": auc, "accuracy": accuracy, "precision": precision}
