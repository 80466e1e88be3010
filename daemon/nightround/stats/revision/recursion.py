"""BLR and MarBLR: the posterior over a logistic model's coefficients, updated batch by batch.

In MarBLR the coefficients may jump before each batch. The posterior is a mixture of two Gaussians, by whether
they last did. BLR is the case without jumps, and has one.
"""

from dataclasses import dataclass

import numpy as np

from nightround.stats.arrays import Floats
from nightround.stats.logistic import Logistic, sigmoid


@dataclass(frozen=True)
class Jumps:
    probability: float
    """The chance of a jump before each batch: the paper's alpha."""
    size: float
    """A jump's covariance, as a multiple of the prior's: the paper's delta squared."""

    def __post_init__(self) -> None:
        if not (0 <= self.probability < 1 and self.size >= 0):
            raise ValueError("a jump's probability must be in [0, 1) and its size must not be negative")

    def __bool__(self) -> bool:
        return self.probability > 0 and self.size > 0


BLR = Jumps(0, 0)
MARBLR = Jumps(0.01, 0.003)


@dataclass(frozen=True)
class Posterior:
    """A mixture of Gaussians. The first axis of each array is the component."""

    weights: Floats
    means: Floats
    covariances: Floats

    @property
    def mean(self) -> Floats:
        return self.weights @ self.means

    @property
    def covariance(self) -> Floats:
        return _merge(self.weights, self.means, self.covariances)[1]


@dataclass(frozen=True)
class Recursion:
    prior_mean: Floats
    prior_covariance: Floats
    jumps: Jumps

    def start(self) -> Posterior:
        return Posterior(np.ones(1), self.prior_mean[np.newaxis], self.prior_covariance[np.newaxis])

    def predict(self, posterior: Posterior, rows: Floats) -> Floats:
        """The posterior mean of each row's probability, by the probit approximation."""
        weights, means, covariances = self._advance(posterior)
        variance = np.vecdot(rows @ covariances, rows)
        probability = sigmoid(means @ rows.T / np.sqrt(1 + np.pi * variance / 8))
        return np.tensordot(weights, probability, 2)

    def update(
        self,
        posterior: Posterior,
        rows: Floats,
        labels: Floats,
        weights: Floats | float = 1.0,
        *,
        converge: bool = False,
    ) -> Posterior:
        """Take one Newton step, as published. A large or surprising batch needs `converge`."""
        prior_weights, means, covariances = self._advance(posterior)
        problem = Logistic(means, np.linalg.inv(covariances), rows, labels, weights)
        modes = problem.mode() if converge else means + problem.newton_step(means)
        narrowed = np.linalg.inv(problem.hessian(modes if converge else means))
        # Laplace's approximation of the evidence: without the determinants a jump would always fit better.
        evidence = (np.linalg.slogdet(narrowed)[1] - np.linalg.slogdet(covariances)[1]) / 2
        joint = np.log(prior_weights.clip(min=1e-300)) + evidence - problem.loss(modes)
        by_jump = np.logaddexp.reduce(joint, axis=1)
        merged = _merge(np.exp(joint - by_jump[:, np.newaxis]), modes, narrowed)
        return Posterior(np.exp(by_jump - np.logaddexp.reduce(by_jump)), *merged)

    def _advance(self, posterior: Posterior) -> tuple[Floats, Floats, Floats]:
        """The next batch's prior, indexed by whether there is a jump and by the old component."""
        chance = np.array([1 - self.jumps.probability, self.jumps.probability] if self.jumps else [1.0])
        jump = np.multiply.outer(np.arange(len(chance)) * self.jumps.size, self.prior_covariance)
        covariances = posterior.covariances + jump[:, np.newaxis]
        means = np.broadcast_to(posterior.means, covariances.shape[:-1])
        return np.outer(chance, posterior.weights), means, covariances


def _merge(weights: Floats, means: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of a mixture over the last axis of `weights`."""
    mean = np.einsum("...k,...ki->...i", weights, means)
    spread = means - mean[..., np.newaxis, :]
    moments = covariances + spread[..., np.newaxis] * spread[..., np.newaxis, :]
    covariance = np.einsum("...k,...kij->...ij", weights, moments)
    return mean, (covariance + covariance.mT) / 2
