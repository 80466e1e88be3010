"""Made-up records near the real ones.

A verifier that knew its few training subjects by heart would take every new patient for a faulty sensor.
"""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from nightround.bundle import records
from nightround.stats.arrays import Array, Floats, Ints
from nightround_models.dataset import Dataset
from nightround_models.training.simulation import Sensor, session_weights

STEP = 0.35  # the usual share of the way to the neighbour, or away from it
ACQUAINTANCES = 100  # a record's neighbour is the nearest of this many


def make_variants(
    data: Dataset, features: Floats, sensors: Mapping[str, Sensor], count: int, rng: Generator
) -> Dataset:
    """Each lies on the line through a record and a similar one of another subject. They have no labels."""
    rows = rng.choice(len(data), count, p=session_weights(data))
    neighbours = np.concatenate(
        [_neighbours(data, features, part, rng) for part in np.array_split(rows, 1 + count // 100)]
    )
    steps = rng.normal(0, STEP, count).astype(np.float32)
    inputs = records.take(data.inputs, rows)
    for name, sensor in sensors.items():
        move = _move_signals if len(sensor.layout.extent) == 1 else _move_values
        move(inputs[name], data.inputs[name][neighbours], steps, sensor)
    return Dataset(inputs, np.arange(count), data.subject[rows])


def _neighbours(data: Dataset, features: Floats, rows: Ints, rng: Generator) -> Ints:
    others = rng.integers(len(data), size=ACQUAINTANCES)
    distance = (features[others] ** 2).sum(axis=1) - 2 * features[rows] @ features[others].T
    distance[data.subject[rows, np.newaxis] == data.subject[others]] = np.inf
    return np.asarray(others[distance.argmin(axis=1)])


def _move_values(own: Array, other: Array, steps: Floats, sensor: Sensor) -> None:
    start, end = (sensor.layout.channels_first(column) for column in (own, other))
    moved = start + steps.reshape(-1, *[1] * (start.ndim - 1)) * np.nan_to_num(end - start)
    is_whole = ~(start % 1 > 0).any(axis=0)
    moved = np.clip(np.where(is_whole, np.rint(moved), moved), np.fmin.reduce(start), np.fmax.reduce(start))
    own[:] = sensor.layout.restore(moved)


def _move_signals(own: Array, other: Array, steps: Floats, sensor: Sensor) -> None:
    """Only each channel's level and spread move, since two signals out of phase would cancel."""
    if sensor.dtype.kind != "f":
        return
    layout = sensor.layout
    for row, step in enumerate(steps):
        start, end = (layout.channels_first(column[row][np.newaxis]) for column in (own, other))
        (level, spread), (their_level, their_spread) = _level_and_spread(start), _level_and_spread(end)
        gain = np.clip((their_spread + 1e-12) / (spread + 1e-12), 0.5, 2) ** step
        moved = (start - level) * gain + level + step * (their_level - level)
        own[row] = layout.restore(moved)[0].astype(sensor.dtype)


def _level_and_spread(signal: Floats) -> tuple[Floats, Floats]:
    count = np.maximum((~np.isnan(signal)).sum(axis=-1, keepdims=True), 1)
    level = np.nansum(signal, axis=-1, keepdims=True) / count
    return level, np.nansum(np.abs(signal - level), axis=-1, keepdims=True) / count
