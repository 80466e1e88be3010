"""CUSUM tests on every channel, which remember only a small whole number each.

A sum of an input's values would spell out a patient who fills a pool alone. So a pool moves each test by a
few whole steps at most, and a pool of few patients is first topped up with noise, as others are with decoys.
"""

import numpy as np

from nightround.stats.arrays import Floats, Ints

CLEAR_SHIFT = (
    0.6  # standard deviations beyond the allowed shift: the alternative that a full pool is tested for
)
LARGEST_STEP = 6  # nats; three pools reach any threshold, and no pool tells how far out its patients were
ROUNDING_COST = 1 / 24  # what rounding to whole nats adds to the log of a likelihood ratio's mean


def steps(sums: Floats, sessions: Floats, variance: Floats, allowed: float, pool: int) -> Ints:
    """Each sum's log likelihood ratio, in whole nats, against a mean of at most `allowed` a session."""
    # A smaller pool is tested for a larger shift, or its evidence would never amount to a whole step.
    tilt = CLEAR_SHIFT * np.sqrt(sessions * pool) / variance
    ratio = tilt * (sums - sessions * allowed) - tilt**2 * variance / 2 - ROUNDING_COST
    return np.asarray(np.rint(np.minimum(ratio, LARGEST_STEP)), np.int32)


def path(start: Ints, moves: Ints) -> Ints:
    """The statistic after each row of moves, never below zero."""
    walk = start + np.cumsum(moves, axis=0, dtype=np.int32)
    return np.asarray(walk - np.minimum(np.minimum.accumulate(walk, axis=0), 0))
