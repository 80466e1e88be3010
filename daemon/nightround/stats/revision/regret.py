"""Bounds on cumulative regret in nats, and the widest prior that a budget allows.

They are proved for exact Bayesian prediction, which the recursions approximate: track realised regret too.
"""

import numpy as np

from nightround.stats.arrays import Floats, Ints
from nightround.stats.revision.recursion import Jumps, Recursion

LOG_LOSS_CURVATURE = 0.25
PUBLISHED_SCALES = np.exp(-3 + 0.05 * np.arange(69))


def curvature_of(rows: Floats, weights: Floats) -> float:
    """The most that an average row's log loss bends in any direction of the coefficients."""
    return LOG_LOSS_CURVATURE * float(np.linalg.eigvalsh(rows.T * weights @ rows / weights.sum())[-1])


def type_one_bound(covariance: Floats, jumps: Jumps, curvature: float, rows: float, batches: float) -> float:
    """How far the reviser's loss can exceed the locked model's, whatever the outcomes."""
    width = len(covariance)
    growth = curvature * rows * np.trace(covariance) / width
    jumping = jumps.probability * max(batches - 1, 0) * np.log1p(jumps.size * growth / 2)
    return float(width / 2 * (np.log1p(growth) + jumping))


def type_two_bound(
    recursion: Recursion, curvature: float, comparators: Floats, lengths: Ints, batch_size: int = 1
) -> float:
    """How far the reviser's loss can exceed that of `comparators`, each used for its number of batches.

    BLR's bound holds where each comparator is the best for its stretch.
    """
    jumps, covariance = recursion.jumps, recursion.prior_covariance
    width, batches, changes = len(covariance), int(lengths.sum()), len(lengths) - 1
    growth = curvature * batch_size * np.trace(covariance) / width

    def distance(moves: Floats) -> float:
        return float(np.sum(moves @ np.linalg.inv(covariance) * moves) / 2)

    learning = width / 2 * np.log1p(growth * batches)
    if not jumps:
        best_fixed = np.average(comparators, axis=0, weights=lengths)
        drift = curvature * batch_size / 2 * lengths @ ((comparators - best_fixed) ** 2).sum(axis=1)
        return float(distance(best_fixed - recursion.prior_mean) + learning + drift)
    timing = -changes * np.log(jumps.probability) - (batches - 1 - changes) * np.log1p(-jumps.probability)
    remaining = batches - np.cumsum(lengths)[:-1]
    relearning = width / 2 * np.log1p(jumps.size * growth * remaining).sum()
    moving = distance(np.diff(comparators, axis=0)) / jumps.size
    return float(distance(comparators[0] - recursion.prior_mean) + learning + timing + moving + relearning)


def widest_prior(
    shape: Floats,
    jumps: Jumps,
    curvature: float,
    budget: float,
    rows: int,
    batch_size: int = 1,
    scales: Floats = PUBLISHED_SCALES,
) -> Floats:
    """The largest multiple of `shape` whose Type I bound over `rows` is below `budget` nats a row."""
    for scale in np.sort(scales)[::-1]:
        if type_one_bound(scale * shape, jumps, curvature, rows, rows / batch_size) < budget * rows:
            return np.asarray(scale * shape)
    raise ValueError("no prior keeps within the regret budget: raise it, or give more labelled records")
