"""The SUDO paper's simulation: Gaussian clouds in the plane, and a logistic model to audit."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

# (centre, rows, is it positive) for each cloud in the field
SETTINGS = {
    "shift": [((2, -1), 1000, 0), ((3, 0), 1000, 1)],
    "imbalance": [((2, -1), 4000, 0), ((3, 0), 500, 1)],
    "third class": [((2, -1), 1000, 0), ((3, 0), 1000, 1), ((3, -1), 1000, 0)],
    "overlap": [((2, -1), 1000, 0), ((2, -1), 1000, 1)],
    "inversion": [((2, -1), 1000, 0), ((1, -2), 1000, 1)],
    "far inversion": [((2, -1), 1000, 0), ((0, -3), 1000, 1)],
}


class Simulation(NamedTuple):
    train: tuple[np.ndarray, np.ndarray]
    heldout: tuple[np.ndarray, np.ndarray]
    field: tuple[np.ndarray, np.ndarray]
    model: LogisticRegression


def clouds(parts, variance, rng):
    x = np.concatenate([rng.normal(centre, variance**0.5, (rows, len(centre))) for centre, rows, _ in parts])
    y = np.concatenate([np.full(rows, label) for _, rows, label in parts])
    order = rng.permutation(len(y))
    return x[order], y[order]


def simulate(setting, seed):
    rng = np.random.default_rng(seed)
    train = clouds([((1, 1), 500, 0), ((2, 2), 500, 1)], 0.8, rng)
    heldout = clouds([((1, 1), 200, 0), ((2, 2), 200, 1)], 0.1, rng)
    return Simulation(train, heldout, clouds(SETTINGS[setting], 1, rng), LogisticRegression().fit(*train))


def correlation(per_range, interval, labels):
    """Pearson's, between a figure for each assessable range and its true share of the second class."""
    assessed = np.flatnonzero(~np.isnan(per_range))
    share = [labels[interval == index].mean() for index in assessed]
    return float(np.corrcoef(per_range[assessed], share)[0, 1])
