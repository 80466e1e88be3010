"""Each input's usual values, and streams of a data set's records under one sensor fault."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.stats.arrays import Array, Floats, Ints
from nightround.stats.sessions import session_weights
from nightround_models.dataset import Dataset
from nightround_models.training.shifts.corruptions import CORRUPTIONS, Change, Channels

VALUES_AT_A_TIME = 2_000_000
WIDE_TABLE = 96  # columns
RELIANCE_RECORDS = 2000


@dataclass(frozen=True)
class SensorFault:
    on_block: Change
    movement: Change | None
    """What it does to masks (records, structures, *extent), if it moves the picture."""

    def apply(self, column: Array) -> Array:
        if column.dtype != object:
            return self.on_block(column)
        faulty = column.copy()
        for row, record in enumerate(column):
            faulty[row] = self.on_block(record[np.newaxis])[0]
        return faulty


class Sensor:
    def __init__(
        self,
        spec: InputSpec,
        column: Array,
        kinds: Collection[str] = CORRUPTIONS,
        answers: Floats | None = None,
    ) -> None:
        """The certified model's `answers` draw faults to the columns of a wide table that matter."""
        self.form = form = spec.form
        self.dtype = np.asarray(column[0]).dtype
        self.sample = sample = column[:: max(1, len(column) * column[0].size // VALUES_AT_A_TIME)]
        typical = np.median([record.shape for record in sample[:100]], axis=0)
        self.extent = tuple(int(typical[axis]) for axis in form.axes.extent)
        """The size of a typical record in time and space."""
        self.values = form.planes * math.prod(self.extent)

        blocks = [form.channels_first(block["x"]) for _, block in records.blocks({"x": sample})]
        values = np.hstack([block.swapaxes(0, 1).reshape(form.planes, -1) for block in blocks])
        self.has_gaps = bool(np.isnan(values).any())
        present = np.ma.masked_invalid(values.astype(float))
        usual = (present.mean(axis=1), present.std(axis=1), present.min(axis=1), present.max(axis=1))
        shape = (-1, *[1] * len(self.extent))
        centre, spread, low, high = (np.ma.filled(row, 0).astype(np.float32).reshape(shape) for row in usual)
        spread = np.where(spread > 0, spread, np.float32(1))
        self.channels = Channels(centre, spread, low, high, form.axes.time is not None)
        is_wide = not self.extent and form.planes > WIDE_TABLE
        self._odds = (
            _reliance(form.channels_first(column), answers) if is_wide and answers is not None else None
        )
        self.corruptions = [
            corruption
            for name, corruption in CORRUPTIONS.items()
            if name in kinds
            and form.planes >= corruption.least_channels
            and (self.extent or not corruption.needs_extent)
            and (len(form.axes.space) > 1 or not corruption.needs_space)
            and (self.has_gaps or not corruption.needs_missing)
        ]

    def draw_fault(self, rng: Generator, whole: bool = True) -> SensorFault:
        """One that may strike the `whole` of a signal or a picture, or else only some of its planes."""
        weights = np.array([each.weight * (whole or not each.moves) for each in self.corruptions])
        corruption = self.corruptions[rng.choice(len(weights), p=weights / weights.sum())]
        strikes_all = corruption.moves or (whole and self.extent and rng.random() < 0.5)
        chosen = (
            np.arange(self.form.planes) if strikes_all else self._some_planes(corruption.least_channels, rng)
        )
        change = corruption.draw(self.channels[chosen], rng)
        # A whole number may index a table inside the model, and a camera's values have hard limits.
        is_whole = self.dtype.kind != "f"
        is_limited = is_whole or (self.form.axes.space and rng.random() < 0.7)

        def fault(block: Array) -> Array:
            values = self.form.channels_first(block)
            values[:, chosen] = change(values[:, chosen])
            if is_limited:
                values = np.clip(values, self.channels.low, self.channels.high)
            elif self.dtype == np.float16:
                values = np.clip(values, np.finfo(np.float16).min, np.finfo(np.float16).max)
            return self.form.restore(np.rint(values) if is_whole else values).astype(self.dtype)

        return SensorFault(fault, change if corruption.moves else None)

    def _some_planes(self, least: int, rng: Generator) -> Ints:
        """A few columns or colours, or whole keypoints or coordinates."""
        grid = np.arange(self.form.planes).reshape((self.extent and self.form.plane_shape) or -1)
        axis = rng.choice(grid.ndim, p=np.array(grid.shape) / sum(grid.shape))
        length = grid.shape[axis]
        count = min(length, max(least, int(np.exp(rng.uniform(0, np.log(length / 2 + 1.5))))))
        return np.sort(grid.take(rng.choice(length, count, replace=False, p=self._odds), axis).ravel())


def sensors_of(
    data: Dataset, specs: Sequence[InputSpec], kinds: Collection[str] = CORRUPTIONS
) -> dict[str, Sensor]:
    first = next(iter(data.answers.values()), None)
    return {spec.name: Sensor(spec, data.inputs[spec.name], kinds, first) for spec in specs}


def _reliance(columns: Floats, answers: Floats) -> Floats:
    """Chances that are half even, and half by how closely each column goes with the answers."""
    columns, answers = (
        np.nan_to_num(each[:RELIANCE_RECORDS, :]) for each in (columns, answers[:, :WIDE_TABLE])
    )
    columns, answers = (
        (each - each.mean(axis=0)) / (each.std(axis=0) + 1e-30) for each in (columns, answers)
    )
    closeness = np.abs(columns.T @ answers / len(columns)).max(axis=1).astype(float) ** 4 + 1e-30
    return np.asarray((closeness / closeness.sum() + 1 / len(closeness)) / 2)


@dataclass(frozen=True)
class FaultyStreams:
    """Some streams of equal size, end to end. Each has one fault in one input."""

    rows: Ints
    """(streams, records): the record of the data set that each was made from."""
    inputs: Inputs
    faults: list[SensorFault]


def faulty_streams(
    data: Dataset, sensors: dict[str, Sensor], count: int, size: int, rng: Generator
) -> Iterator[FaultyStreams]:
    """As many at a time as fit in a bounded memory. Every session is equally likely, whatever its length."""
    edges, values = np.cumsum(record_weights(data)), [sensor.values for sensor in sensors.values()]
    odds = np.log1p(values)
    at_a_time = max(1, VALUES_AT_A_TIME // (size * sum(values)))
    for done in range(0, count, at_a_time):
        rows = np.searchsorted(edges[:-1], rng.random((min(at_a_time, count - done), size)))
        inputs, faults = records.take(data.inputs, rows.ravel()), []
        for stream, name in enumerate(rng.choice(list(sensors), len(rows), p=odds / odds.sum())):
            faults.append(sensors[name].draw_fault(rng))
            struck = inputs[name][stream * size : (stream + 1) * size]
            struck[:] = faults[-1].apply(struck)
        yield FaultyStreams(rows, inputs, faults)


def record_weights(data: Dataset) -> Floats:
    """Weights that sum to 1 and give each session an equal share."""
    return np.asarray(session_weights(data.session) / data.sessions)
