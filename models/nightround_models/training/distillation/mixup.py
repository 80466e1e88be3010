"""Made-up records near the real ones, of a table or a signal.

A verifier that knew its few training subjects by heart would take every new patient for a faulty sensor.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from nightround.bundle.inputs import InputSpec
from nightround.bundle.runtime import as_fed
from nightround.modalities import Modality
from nightround.stats.arrays import Array, Floats, Ints
from nightround_models.dataset import Dataset
from nightround_models.training.shifts.sensors import record_weights

ACQUAINTANCES = 100  # a record's neighbour is the nearest of this many


def mixup(
    data: Dataset, specs: Sequence[InputSpec], features: Floats, count: int, step: float, rng: Generator
) -> Dataset:
    """Each lies on the line through a record and a similar one of another subject. They have no labels."""
    rows = rng.choice(len(data), count, p=record_weights(data))
    neighbours = np.concatenate(
        [_neighbours(data, features, part, rng) for part in np.array_split(rows, 1 + count // 100)]
    )
    steps = rng.normal(0, step, (count, 1)).astype(np.float32)
    inputs = {
        spec.name: (partial(_between_signals, spec.form) if spec.form.axes.extent else _between)(
            data.inputs[spec.name], rows, neighbours, steps
        )
        for spec in specs
    }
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


def _between_signals(form: Modality, column: Array, rows: Ints, neighbours: Ints, steps: Floats) -> Array:
    """Only each plane's level and spread move, since two signals out of phase would cancel."""
    signals = [np.ma.masked_invalid(form.channels_first(record[np.newaxis])) for record in column]
    levels = [each.mean(axis=-1, keepdims=True).filled(0) for each in signals]
    spreads = [each.std(axis=-1, keepdims=True).filled(0) + 1e-12 for each in signals]
    moved = column[rows]
    for index, (own, other, step) in enumerate(zip(rows, neighbours, steps[:, 0], strict=True)):
        gain = np.clip(spreads[other] / spreads[own], 0.5, 2) ** step
        values = (signals[own].data - levels[own]) * gain + levels[own] + step * (levels[other] - levels[own])
        moved[index] = as_fed(form.restore(values)[0], column[own].dtype.name)
    return moved
