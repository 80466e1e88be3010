"""Simulated streams: records of a data set under one sensor fault."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from nightround.bundle import records
from nightround.bundle.records import Inputs
from nightround.stats.arrays import Array, Floats, Ints
from nightround_models.dataset import Dataset
from nightround_models.training.corruptions import CORRUPTIONS, Change, Channels
from nightround_models.training.layout import Layout

VALUES_AT_A_TIME = 2_000_000
OPERATIONS_PER_VALUE = 300  # to copy and corrupt it in numpy
PROFILED_VALUES = 2_000_000


class Sensor:
    """One input's usual values, and the faults that it can have."""

    def __init__(self, column: Array, layout: Layout, kinds: Collection[str]) -> None:
        self.layout = layout
        self.dtype = np.asarray(column[0]).dtype
        step = max(1, len(column) * int(np.prod(layout.shape)) // PROFILED_VALUES)
        blocks = [layout.channels_first(block["x"]) for _, block in records.blocks({"x": column[::step]})]
        values = np.hstack([block.swapaxes(0, 1).reshape(layout.channels, -1) for block in blocks])
        present = np.ma.masked_invalid(values.astype(float))
        usual = (present.mean(axis=1), present.std(axis=1), present.min(axis=1), present.max(axis=1))
        shape = (-1, *[1] * len(layout.extent))
        centre, spread, low, high = (np.ma.filled(row, 0).astype(np.float32).reshape(shape) for row in usual)
        self.channels = Channels(centre, np.where(spread > 0, spread, np.float32(1)), low, high)
        self.kinds = [
            name
            for name, corruption in CORRUPTIONS.items()
            if name in kinds
            and layout.channels >= corruption.least_channels
            and (layout.extent or not corruption.needs_extent)
            and (np.isnan(values).any() or not corruption.needs_missing)
        ]

    def draw_fault(self, rng: Generator) -> Change:
        """The function that applies one random fault to blocks of this input."""
        weights = np.array([CORRUPTIONS[name].weight for name in self.kinds])
        kind = self.kinds[rng.choice(len(weights), p=weights / weights.sum())]
        chosen = self._draw_channels(CORRUPTIONS[kind].least_channels, rng)
        change = CORRUPTIONS[kind].draw(self.channels[chosen], rng)
        # A whole number may index a table inside the model, and a camera's values have hard limits.
        is_whole = self.dtype.kind != "f"
        is_limited = is_whole or (len(self.layout.extent) == 2 and rng.random() < 0.7)

        def fault(block: Array) -> Array:
            values = self.layout.channels_first(block)
            values[:, chosen] = change(values[:, chosen])
            if is_limited:
                values = np.clip(values, self.channels.low, self.channels.high)
            elif self.dtype == np.float16:
                values = np.clip(values, np.finfo(np.float16).min, np.finfo(np.float16).max)
            return self.layout.restore(np.rint(values) if is_whole else values).astype(self.dtype)

        return fault

    def _draw_channels(self, least: int, rng: Generator) -> Ints:
        """A few columns; in a signal or an image often all channels, or whole keypoints or coordinates."""
        everything = np.arange(self.layout.channels)
        if self.layout.extent and rng.random() < 0.5:
            return everything
        grid = everything.reshape(self.layout.channel_shape or 1)
        axis = rng.choice(grid.ndim, p=np.array(grid.shape) / sum(grid.shape))
        length = grid.shape[axis]
        count = min(length, max(least, int(np.exp(rng.uniform(0, np.log(length / 2 + 1.5))))))
        return np.sort(grid.take(rng.choice(length, count, replace=False), axis).ravel())


@dataclass(frozen=True)
class Faulty:
    """Some streams of equal size, end to end. Each has one fault in one input."""

    rows: Ints
    """The record of the data set that each was made from."""
    inputs: Inputs


class Simulator:
    """Draws faulty streams from a data set. Every session is equally likely, however many records it has."""

    def __init__(self, data: Dataset, layouts: Mapping[str, Layout], kinds: Collection[str]) -> None:
        self._data = data
        self._edges = np.cumsum(session_weights(data))
        self.sensors = {name: Sensor(data.inputs[name], layout, kinds) for name, layout in layouts.items()}
        self._values = [math.prod(layout.shape) for layout in layouts.values()]

    def streams(self, count: int, size: int, rng: Generator) -> Iterator[Faulty]:
        """As many at a time as fit in a bounded memory."""
        at_a_time = max(1, VALUES_AT_A_TIME // (size * sum(self._values)))
        for done in range(0, count, at_a_time):
            rows = np.searchsorted(self._edges[:-1], rng.random((min(at_a_time, count - done), size)))
            inputs = records.take(self._data.inputs, rows.ravel())
            odds = np.log1p(self._values)
            for stream, name in enumerate(rng.choice(list(self.sensors), len(rows), p=odds / odds.sum())):
                _strike(inputs[name][stream * size : (stream + 1) * size], self.sensors[name].draw_fault(rng))
            yield Faulty(rows.ravel(), inputs)


def affordable_records(layouts: Mapping[str, Layout], operations: int, work: float) -> int:
    """How many faulty records `work` operations make and read, if reading one takes `operations`."""
    values = sum(math.prod(layout.shape) for layout in layouts.values())
    return int(work / (operations + OPERATIONS_PER_VALUE * values))


def session_weights(data: Dataset) -> Floats:
    """Weights that sum to 1 and give each session an equal share."""
    return np.asarray(1 / np.bincount(data.session)[data.session] / data.sessions)


def _strike(column: Array, fault: Change) -> None:
    if column.dtype != object:
        column[:] = fault(column)
        return
    for row, record in enumerate(column):
        column[row] = fault(record[np.newaxis])[0]
