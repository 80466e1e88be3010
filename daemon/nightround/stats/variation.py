"""How much inputs vary from one patient to the next. Stuck or repeating ones each look plausible alone."""

from dataclasses import dataclass

import numpy as np

from nightround.stats.arrays import Bools, Floats, Ints

TIE = 0.25  # standard deviations; two independent normal values are this close 14% of the time
REMEMBERED = 22  # earlier sessions that a record is compared with
SAME = 1e-4
MOST_SESSIONS = 2000


@dataclass(frozen=True)
class Variation:
    """Of the reference. Takes standardised channel statistics, (sessions, statistics, channels)."""

    ties: Floats
    """(statistics, channels): how often a session's value lies within `TIE` of the one before."""
    repeats: float
    """How often a session repeats one of the `REMEMBERED` before it."""
    redundancy: float
    """How many statistics move as one: the largest eigenvalue of their correlation."""

    @classmethod
    def fit(cls, stats: Floats, subject: Ints) -> "Variation":
        """Subjects come in a random order, and each one's sessions in a row."""
        rank = np.random.default_rng(0).permutation(int(subject.max()) + 1)[subject]
        stats = stats[np.argsort(rank, kind="stable")[:MOST_SESSIONS]]
        centred = (stats - stats.mean(axis=0)).reshape(len(stats), -1)
        scaled = centred / np.maximum(centred.std(axis=0), 1e-9)
        return cls(
            ties=ties(stats)[1:].mean(axis=0) if len(stats) > 1 else np.ones(stats.shape[1:]),
            repeats=float(repeats(stats).mean()),
            redundancy=float(np.linalg.norm(scaled, 2) ** 2 / len(stats)),
        )


def ties(stats: Floats) -> Bools:
    tied = np.zeros(stats.shape, bool)
    np.less(np.abs(stats[1:] - stats[:-1]), TIE, out=tied[1:])
    return tied


def repeats(stats: Floats) -> Bools:
    rows = stats.reshape(len(stats), -1)
    summary = rows @ (np.sin(np.arange(1, rows.shape[1] + 1)) / np.sqrt(rows.shape[1]))
    seen = np.zeros(len(rows), bool)
    for lag in range(1, REMEMBERED + 1):
        seen[lag:] |= np.abs(summary[lag:] - summary[:-lag]) < SAME
    return seen
