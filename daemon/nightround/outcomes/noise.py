"""Hides who had which outcome, before anything is computed from a batch.

A log loss or a calibration line weighs each outcome by its own probability. Someone who knows the displayed
probabilities could solve such a figure for every outcome. So the outcomes are reduced to three sums: the
number of errors, which is exact, and two more that get Gaussian noise. Nothing else is kept of them.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nightround.bundle.outcome_baseline import certified_logit
from nightround.metrics import Cases
from nightround.stats.arrays import Floats

NOISE_SESSIONS = 22  # the noise is as large as the chance variation of this many more outcomes


class Noisy(NamedTuple):
    cases: Cases
    """With stand-ins for `positive`. They have the noisy sums, and need not lie between 0 and 1."""
    variance: float
    """Of the noise in the number of positives."""


def with_noise(cases: Cases, weights: Floats, rng: np.random.Generator) -> Noisy:
    """Any sum that is linear in the outcome, the answer and the logit stays right on average."""
    root, sessions = np.sqrt(weights), weights.sum()
    sign = 1 - 2 * cases.called
    basis = _orthonormal(root * [sign, np.ones(len(root)), certified_logit(cases.score)])
    # With more than two classes the errors are not this class's alone, so no sum of its own may be exact.
    noisy = basis if cases.other_classes else basis[1:]
    # Given the number of errors, what is left to vary is who made them. Without any, nothing is.
    deviation = np.sqrt(NOISE_SESSIONS * (weights @ cases.loss)) / sessions
    residual = basis.T @ (basis @ (root * (cases.positive - cases.score)))
    noise = rng.normal(0, deviation, len(noisy)) @ noisy
    positive = cases.score + (residual + noise) / root
    return Noisy(replace(cases, positive=positive), float(deviation**2 * np.sum((noisy @ root) ** 2)))


def _orthonormal(vectors: Floats) -> Floats:
    """By Gram-Schmidt, which keeps the first's direction and drops any that add nothing."""
    basis = np.empty((0, vectors.shape[1]))
    for vector in vectors:
        rest = vector - basis.T @ (basis @ vector)
        if (length := np.linalg.norm(rest)) > 1e-6 * np.linalg.norm(vector):
            basis = np.vstack([basis, rest / length])
    return basis
