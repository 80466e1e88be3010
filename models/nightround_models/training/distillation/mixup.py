"""Made-up records near the real ones of a table.

A verifier that knew its few training subjects by heart would take every new patient for a faulty sensor.
"""

import numpy as np
from numpy.random import Generator

from nightround.stats.arrays import Array, Floats, Ints
from nightround_models.dataset import Dataset
from nightround_models.training.shifts.sensors import record_weights

ACQUAINTANCES = 100  # a record's neighbour is the nearest of this many


def mixup(data: Dataset, features: Floats, count: int, step: float, rng: Generator) -> Dataset:
    """Each lies on the line through a record and a similar one of another subject. They have no labels."""
    rows = rng.choice(len(data), count, p=record_weights(data))
    neighbours = np.concatenate(
        [_neighbours(data, features, part, rng) for part in np.array_split(rows, 1 + count // 100)]
    )
    steps = rng.normal(0, step, (count, 1)).astype(np.float32)
    inputs = {name: _between(column, rows, neighbours, steps) for name, column in data.inputs.items()}
    return Dataset(inputs, np.arange(count), data.subject[rows])


def _neighbours(data: Dataset, features: Floats, rows: Ints, rng: Generator) -> Ints:
    others = rng.integers(len(data), size=ACQUAINTANCES)
    distance = (features[others] ** 2).sum(axis=1) - 2 * features[rows] @ features[others].T
    distance[data.subject[rows, np.newaxis] == data.subject[others]] = np.inf
    return np.asarray(others[distance.argmin(axis=1)])


def _between(column: Array, rows: Ints, neighbours: Ints, steps: Floats) -> Array:
    seen = column.reshape(len(column), -1).astype(float)
    moved = seen[rows] + steps * np.nan_to_num(seen[neighbours] - seen[rows])
    moved = np.clip(moved, np.fmin.reduce(seen), np.fmax.reduce(seen))
    # A whole number may be a code, which must be one that the certified model knows.
    for index in np.flatnonzero(~(seen % 1 > 0).any(axis=0)):
        known, present = np.unique(seen[~np.isnan(seen[:, index]), index]), ~np.isnan(moved[:, index])
        moved[present, index] = known[np.searchsorted((known[1:] + known[:-1]) / 2, moved[present, index])]
    return np.asarray(moved.reshape(len(rows), *column.shape[1:]).astype(column.dtype))
