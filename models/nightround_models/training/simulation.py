"""Simulated streams: records of a data set under another case mix or one sensor fault."""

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

CASE_MIX = "case mix"
CASE_MIX_SHARE = 0.2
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

    def draw_fault(self, rng: Generator) -> tuple[str, Change]:
        """A kind of corruption, and the function that applies one case of it to blocks of this input."""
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
            return self.layout.restore(np.rint(values) if is_whole else values).astype(self.dtype, order="C")

        return kind, fault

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
class Stream:
    kind: str
    rows: Ints
    """The records of the data set that it was made from."""
    inputs: Inputs


class Simulator:
    """Draws streams from a data set. Every session is equally likely, however many records it has."""

    def __init__(self, data: Dataset, layouts: Mapping[str, Layout], kinds: Collection[str]) -> None:
        self.data = data
        self.sensors = {name: Sensor(data.inputs[name], layout, kinds) for name, layout in layouts.items()}
        self.weights = session_weights(data)

    def streams(self, count: int, size: int, traits: Floats, rng: Generator) -> Iterator[Stream]:
        """`traits` has a row per record; a change of case mix favours one side of one of its columns."""
        for _ in range(count):
            if rng.random() < CASE_MIX_SHARE:
                rows = _sample(self.weights * tilt(traits, rng), size, rng)
                yield Stream(CASE_MIX, rows, records.take(self.data.inputs, rows))
            else:
                rows = _sample(self.weights, size, rng)
                kind, inputs = self.corrupt(records.take(self.data.inputs, rows), rng)
                yield Stream(kind, rows, inputs)

    def corrupt(self, inputs: Inputs, rng: Generator) -> tuple[str, Inputs]:
        """A copy of the records with one fault in one input, and the kind of that fault."""
        names = list(self.sensors)
        odds = np.log1p([np.prod(self.sensors[name].layout.shape) for name in names])
        name = names[rng.choice(len(names), p=odds / odds.sum())]
        kind, fault = self.sensors[name].draw_fault(rng)
        column = inputs[name]
        if column.dtype == object:
            return kind, {**inputs, name: records.stack([fault(record[np.newaxis])[0] for record in column])}
        return kind, {**inputs, name: fault(column)}


def session_weights(data: Dataset) -> Floats:
    """Weights that sum to 1 and give each session an equal share."""
    return np.asarray(1 / np.bincount(data.session)[data.session] / data.sessions)


def tilt(traits: Floats, rng: Generator) -> Floats:
    """Per record, the odds of coming to a clinic whose patients lie to one side of a random trait."""
    trait = traits[:, rng.integers(traits.shape[1])]
    standard = (trait - trait.mean()) / (trait.std() + 1e-9)
    return np.asarray(1 + np.tanh(standard * rng.choice([-1, 1]) * rng.uniform(0.2, 1.5)) + 1e-6)


def _sample(weights: Floats, size: int, rng: Generator) -> Ints:
    """Systematic sampling: each record comes up as nearly as possible in proportion to its weight."""
    order = rng.permutation(len(weights))
    edges = np.cumsum(weights[order])
    marks = (np.arange(size) + rng.random()) * edges[-1] / size
    return order[np.searchsorted(edges, marks).clip(max=len(order) - 1)]
