"""Logistic regression under a Gaussian prior. Leading axes of a mean and a precision are separate models."""

import numpy as np

from nightround.stats.arrays import Floats

MOST_STEPS = 100
MOST_HALVINGS = 30


def sigmoid(score: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(score / 2))


def logit(probability: Floats, margin: float = 1e-10) -> Floats:
    clipped = np.asarray(probability, float).clip(margin, 1 - margin)
    return np.asarray(np.log(clipped / (1 - clipped)))


def log_loss(score: Floats, labels: Floats) -> Floats:
    """Per row, from the logit."""
    return np.asarray(np.logaddexp(0, score) - labels * score)


def information(coefficients: Floats, rows: Floats, weights: Floats) -> Floats:
    fitted = sigmoid(coefficients @ rows.T)
    return np.asarray(rows.T * (weights * fitted * (1 - fitted))[..., np.newaxis, :] @ rows)


def newton_step(
    start: Floats, mean: Floats, precision: Floats, rows: Floats, labels: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The step from `start` towards the posterior's mode, and the posterior's covariance at `start`."""
    covariance = np.linalg.inv(precision + information(start, rows, weights))
    gradient = (weights * (labels - sigmoid(start @ rows.T))) @ rows - _times(precision, start - mean)
    return _times(covariance, gradient), covariance


def penalised_loss(
    at: Floats, mean: Floats, precision: Floats, rows: Floats, labels: Floats, weights: Floats
) -> Floats:
    penalty = np.vecdot(at - mean, _times(precision, at - mean)) / 2
    return np.asarray(log_loss(at @ rows.T, labels) @ weights + penalty)


def posterior_mode(
    mean: Floats, precision: Floats, rows: Floats, labels: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """The mode and the covariance there. A step that overshoots is halved until it does not."""
    problem = (mean, precision, rows, labels, weights)
    mode, loss = mean, penalised_loss(mean, *problem)
    for _ in range(MOST_STEPS):
        step, covariance = newton_step(mode, *problem)
        if np.abs(step).max() < 1e-6:
            break
        for _ in range(MOST_HALVINGS):
            reached = penalised_loss(mode + step, *problem)
            overshot = reached > loss * (1 + 1e-12)
            if not overshot.any():
                break
            step = np.where(overshot[..., np.newaxis], step / 2, step)
        mode, loss = mode + step, reached
    return mode, covariance


def _times(matrix: Floats, vector: Floats) -> Floats:
    return np.asarray(np.vecdot(matrix, vector[..., np.newaxis, :]))
