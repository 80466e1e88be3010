"""Logistic regression under a Gaussian prior, for many small models at once."""

from dataclasses import dataclass

import numpy as np

from nightround.stats.arrays import Floats

MOST_STEPS = 100
MOST_HALVINGS = 30
CONVERGED = 1e-4  # Newton's method squares the error, so after a step this small about 1e-8 is left


def sigmoid(score: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(score / 2))


def logit(probability: Floats, margin: float = 1e-10) -> Floats:
    clipped = np.asarray(probability, float).clip(margin, 1 - margin)
    return np.asarray(np.log(clipped / (1 - clipped)))


def log_loss(score: Floats, labels: Floats) -> Floats:
    """Per row, from the logit."""
    return np.asarray(np.logaddexp(0, score) - labels * score)


@dataclass(frozen=True)
class Logistic:
    """Leading axes of the prior, and of the rows if they have any, are separate models."""

    mean: Floats
    precision: Floats
    rows: Floats
    labels: Floats
    weights: Floats | float = 1.0

    def scores(self, at: Floats) -> Floats:
        return _times(self.rows, at)

    def loss(self, at: Floats) -> Floats:
        """The negative log of the likelihood times the prior, up to a constant."""
        penalty = np.vecdot(at - self.mean, _times(self.precision, at - self.mean)) / 2
        return np.asarray((self.weights * log_loss(self.scores(at), self.labels)).sum(axis=-1) + penalty)

    def hessian(self, at: Floats) -> Floats:
        fitted = sigmoid(self.scores(at))
        curvature = self.weights * fitted * (1 - fitted)
        return np.asarray(self.precision + self.rows.mT @ (curvature[..., np.newaxis] * self.rows))

    def newton_step(self, at: Floats) -> Floats:
        residuals = self.weights * (self.labels - sigmoid(self.scores(at)))
        gradient = _times(self.rows.mT, residuals) - _times(self.precision, at - self.mean)
        return np.linalg.solve(self.hessian(at), gradient[..., np.newaxis])[..., 0]

    def mode(self) -> Floats:
        """By Newton's method. A step that overshoots is halved until it does not."""
        mode, loss = self.mean, self.loss(self.mean)
        for _ in range(MOST_STEPS):
            step = self.newton_step(mode)
            if np.abs(self.scores(step)).max(initial=0) < CONVERGED:
                return mode + step
            for _ in range(MOST_HALVINGS):
                reached = self.loss(mode + step)
                overshot = reached > loss * (1 + 1e-12)
                if not overshot.any():
                    break
                step = np.where(overshot[..., np.newaxis], step / 2, step)
            mode, loss = mode + step, reached
        return mode


def _times(matrix: Floats, vector: Floats) -> Floats:
    return (matrix @ vector[..., np.newaxis])[..., 0]
