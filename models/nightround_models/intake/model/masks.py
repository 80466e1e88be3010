"""Works out how a tensor holds masks, from its shape, its values and the true masks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Array
from nightround.tasks.classification import SUM_SLACK
from nightround_models.intake.model.probe import Returned

MOST_VALUES = 1 << 24  # a volume of 256 by 256 by 256


class MaskLayout(NamedTuple):
    shape: tuple[int, ...]
    structures: int
    background: bool
    channels_last: bool
    numbered: bool
    """The tensor holds each pixel's structure by number."""


def mask_layout(
    returned: Returned, truth: Array, inputs: Sequence[InputSpec], names: int, where: str
) -> MaskLayout:
    """`names` is how many `classes` the recipe lists."""
    if returned.values.shape[1] > MOST_VALUES:
        raise NightroundError(
            f"{where} has {returned.values.shape[1]:,} values for each record, and at most {MOST_VALUES:,} "
            "can be watched. Watch the masks at a lower resolution."
        )
    shape, true_shape = _squeezed(returned.shape), _squeezed(truth.shape[1:])
    axes = max(len(spec.form.axes.extent) for spec in inputs) or 2
    one_channel = 1 in returned.shape[1:2] + returned.shape[-1:] and len(returned.shape) > len(shape) + 1
    if len(shape) <= len(true_shape) and (one_channel or len(shape) <= axes):
        largest = int(np.nanmax(returned.values))
        numbered = largest > 1 and largest != 255 and bool((returned.values % 1 == 0).all())
        stacked = truth[0].size // returned.values.shape[1]
        structures = (
            (names or (stacked if stacked > 1 else max(largest, int(truth.max())))) if numbered else 1
        )
        return MaskLayout(shape, structures, False, False, numbered)
    last = shape[1:] != true_shape and (shape[:-1] == true_shape or shape[-1] < shape[0])
    count, grid = (shape[-1], shape[:-1]) if last else (shape[0], shape[1:])
    values = by_channel(returned.values, count, last)
    if values.min() >= 0 and values.max() <= 1 + SUM_SLACK:
        background = bool((np.abs(values.sum(axis=1) - 1) <= SUM_SLACK).all())
    elif truth[0].size == values[0].size:
        true_last = true_shape[1:] != grid
        background = bool((by_channel(truth[:32] > 0, count, true_last).sum(axis=1) == 1).all())
    else:
        background = truth[0].size > values[0, 0].size or not count <= truth.max() < 255
    return MaskLayout(grid, count - background, background, last, False)


def by_channel(values: Array, count: int, channels_last: bool) -> Array:
    """(records, channels, pixels)"""
    if channels_last:
        return values.reshape(len(values), -1, count).swapaxes(1, 2)
    return values.reshape(len(values), count, -1)


def _squeezed(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(size for size in shape if size > 1)
