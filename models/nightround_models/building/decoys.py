"""The bundle's table of typical sessions, from which a device draws its decoys. No row is one patient's."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nightround.bundle.statistics import Statistics
from nightround.stats.arrays import Floats, Ints
from nightround.stats.scores import Scores
from nightround.stats.sessions import session_means

MOST_DECOYS = 1000
SMALLEST_CLUSTER = 5


def synthetic_decoys(scores: Scores, rng: np.random.Generator) -> Scores:
    """By microaggregation: each row is the mean of five or more similar sessions.

    That keeps every mean, bound and linear relation exactly, and most of the joint distribution.
    """
    scores = scores[rng.permutation(len(scores))[:MOST_DECOYS]]
    scores = replace(scores, channel_stats=np.empty((len(scores), 0, 0)))
    table = np.hstack([values.reshape(len(scores), -1) for values in vars(scores).values()], dtype=float)
    # A rare yes or no must stay whole, or it would hide a patient's less well. Scaled, it splits off first.
    table /= np.maximum(table.std(axis=0), 1e-9)
    cluster = np.empty(len(table), int)
    for number, rows in enumerate(_clusters(table, np.arange(len(table)))):
        cluster[rows] = number
    return Scores(**{name: session_means(values, cluster)[cluster] for name, values in vars(scores).items()})


def with_synthetic_decoys(statistics: Statistics, rng: np.random.Generator) -> Statistics:
    """For a bundle of format 1, whose decoys are real sessions."""
    baselines = [replace(each, decoys=synthetic_decoys(each.decoys, rng)) for each in statistics.baselines]
    return replace(statistics, baselines=baselines)


def _clusters(table: Floats, rows: Ints) -> Iterator[Ints]:
    """Splits again and again, along the one column and at the place that explain most of the variance."""
    waiting = [rows]
    while waiting:
        rows = waiting.pop()
        if len(rows) < 2 * SMALLEST_CLUSTER:
            yield rows
            continue
        centred = table[rows] - table[rows].mean(axis=0)
        order = np.argsort(centred, axis=0, kind="stable")
        left = np.arange(SMALLEST_CLUSTER, len(rows) - SMALLEST_CLUSTER + 1)
        sums = np.take_along_axis(centred, order, axis=0).cumsum(axis=0)[left - 1]
        explained = sums**2 / (left * (len(rows) - left))[:, np.newaxis]
        place, column = np.unravel_index(explained.argmax(), explained.shape)
        waiting += np.split(rows[order[:, column]], [left[place]])
