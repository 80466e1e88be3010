"""Tell a table from a signal or an image, by the shape of its records."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.stats.arrays import Array, Bools, Floats

SHORTEST_SIGNAL = 16
SMALLEST_IMAGE = 8
WIDEST_ASPECT = 4
SHORTEST_FLAT_SIGNAL = 64  # a shorter row of numbers is served well enough as a table
NEIGHBOUR_CORRELATION = 0.3
ALIKE_NEIGHBOURS = 0.9


@dataclass(frozen=True)
class Layout:
    """Which axes of a record are time or space. The others are channels; a table has only channels."""

    shape: tuple[int, ...]
    """Of a typical record."""
    extent: tuple[int, ...]
    """The axes of time (one) or space (two)."""

    @classmethod
    def of(cls, column: Array, spec: InputSpec) -> "Layout":
        if None not in spec.shape:
            return cls(column.shape[1:], _fixed_extent(column))
        typical = np.median([record.shape for record in column], axis=0)
        return cls(tuple(int(length) for length in typical), (spec.shape.index(None),))

    @property
    def channel_shape(self) -> tuple[int, ...]:
        return tuple(length for axis, length in enumerate(self.shape) if axis not in self.extent)

    @property
    def channels(self) -> int:
        return math.prod(self.channel_shape)

    @property
    def order(self) -> list[int]:
        """The permutation of a block's axes that puts time or space last."""
        channel_axes = [axis for axis in range(len(self.shape)) if axis not in self.extent]
        return [0, *(axis + 1 for axis in (*channel_axes, *self.extent))]

    def channels_first(self, block: Array) -> Floats:
        """A copy of a block as (records, channels, *extent)."""
        lengths = [block.shape[axis + 1] for axis in self.extent]
        moved = block.transpose(self.order).astype(np.float32, order="C")
        return moved.reshape(len(block), self.channels, *lengths)

    def restore(self, block: Floats) -> Floats:
        unfolded = block.reshape(len(block), *self.channel_shape, *block.shape[2:])
        return unfolded.transpose(np.argsort(self.order))


def layouts_of(inputs: Inputs, specs: Sequence[InputSpec]) -> dict[str, Layout]:
    return {spec.name: Layout.of(inputs[spec.name], spec) for spec in specs}


def typical_length(layouts: Mapping[str, Layout]) -> int:
    """Of the longest signal, in steps."""
    return max((each.shape[each.extent[0]] for each in layouts.values() if len(each.extent) == 1), default=1)


def _fixed_extent(column: Array) -> tuple[int, ...]:
    shape = column.shape[1:]
    long_axes = sorted(
        (axis for axis, length in enumerate(shape) if length > 1), key=lambda axis: -shape[axis]
    )
    if not long_axes or shape[long_axes[0]] < SMALLEST_IMAGE:
        return ()
    longest = long_axes[0]
    if len(long_axes) == 1:
        is_signal = shape[longest] >= SHORTEST_FLAT_SIGNAL and _is_on_one_scale(column, longest)
        return (longest,) if is_signal and _neighbours_are_alike(column, longest) else ()
    second = long_axes[1]
    is_broad = shape[second] >= max(SMALLEST_IMAGE, shape[longest] / WIDEST_ASPECT)
    # Keypoints look like an image's rows, except that their neighbours' means do not run smoothly.
    if is_broad and all(_profile_is_smooth(column, axis) for axis in (longest, second)):
        return tuple(sorted((longest, second)))
    long_enough = (axis for axis in long_axes if shape[axis] >= SHORTEST_SIGNAL)
    return next(((axis,) for axis in long_enough if _is_on_one_scale(column, axis)), ())


def _along(column: Array, axis: int) -> Floats:
    sample = column[:: max(1, len(column) // 64)].astype(float)
    return np.asarray(np.moveaxis(np.nan_to_num(sample, posinf=0, neginf=0), axis + 1, -1))


def _varying(column: Array, axis: int) -> Floats:
    """(values, positions along the axis), without the positions that never change, such as padding."""
    values = _along(column, axis).reshape(-1, column.shape[axis + 1])
    return np.compress(np.ptp(values, axis=0) > 0, values, axis=1)


def _nearly_all(neighbours: Bools) -> bool:
    """A table has runs of alike columns too, such as a pulse's least, median and most."""
    return bool(neighbours.sum() >= ALIKE_NEIGHBOURS * max(len(neighbours), 1))


def _is_on_one_scale(column: Array, axis: int) -> bool:
    return _nearly_all(np.abs(np.diff(np.log2(_varying(column, axis).std(axis=0)))) < 1)


def _neighbours_are_alike(column: Array, axis: int) -> bool:
    values = _varying(column, axis)
    scores = (values - values.mean(axis=0)) / values.std(axis=0)
    return _nearly_all((scores[:, 1:] * scores[:, :-1]).mean(axis=0) > NEIGHBOUR_CORRELATION)


def _profile_is_smooth(column: Array, axis: int) -> bool:
    """Whether the average record varies little from one position to the next, beside the records' spread."""
    values = _along(column, axis)
    return bool(np.diff(values.mean(axis=0)).var() <= values.var(axis=-1).mean() / 2)
