"""A session counts once, however many records it has."""

import numpy as np

from nightround.stats.arrays import Floats, Ints


def session_weights(session: Ints) -> Floats:
    """Per record. Those of one session add up to 1."""
    _, index, records = np.unique(session, return_inverse=True, return_counts=True)
    return np.asarray(1 / records[index])


def session_means(values: Floats, session: Ints) -> Floats:
    """The mean of each session's rows, in the order of the sessions' numbers."""
    order = np.argsort(session, kind="stable")
    _, starts, sizes = np.unique(session[order], return_index=True, return_counts=True)
    return np.asarray((np.add.reduceat(values[order], starts).T / sizes).T)
