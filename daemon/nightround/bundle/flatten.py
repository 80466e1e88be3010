"""Any inputs as one row of bounded length per record, for a projection to work on."""

import math
from collections.abc import Sequence

import numpy as np

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.stats.arrays import Array, Floats

MOST_VALUES = 1024  # per input with several axes; a table keeps all its columns
MOST_VALUES_READ = 4_000_000  # of a long recording, evenly spaced frames are enough


def flatten(inputs: Inputs, specs: Sequence[InputSpec]) -> Floats:
    return records.map_blocks(
        lambda block: np.hstack([_row(block[spec.name], spec) for spec in specs]), inputs
    )


def _row(block: Array, spec: InputSpec) -> Array:
    varying = spec.shape.index(None) + 1 if None in spec.shape else None
    if varying and block[0].size > MOST_VALUES_READ:
        step = math.ceil(block[0].size / MOST_VALUES_READ)
        block = block.take(range(0, block.shape[varying], step), varying)
    fixed = [axis for axis, size in enumerate(spec.shape, 1) if size]
    while block.ndim > 2 and math.prod(block.shape[axis] for axis in fixed) > MOST_VALUES:
        block = _halve(block, max(fixed, key=block.shape.__getitem__))
    if varying:
        block = _mean_and_spread(block, varying)
    return block.reshape(len(block), -1)


def _mean_and_spread(block: Array, axis: int) -> Array:
    present = ~np.isnan(block)
    with np.errstate(all="ignore"):
        count = present.sum(axis, keepdims=True)
        mean = np.where(present, block, 0).sum(axis, float, keepdims=True) / count
        squares = (np.where(present, block - mean, 0) ** 2).sum(axis, keepdims=True)
        return np.concatenate([mean, np.sqrt(squares / count)], axis)


def _halve(block: Array, axis: int) -> Array:
    along = np.moveaxis(block, axis, 0)
    pairs = len(along) // 2
    with np.errstate(all="ignore"):
        summed = np.add(along[: 2 * pairs : 2], along[1 : 2 * pairs : 2], dtype=np.float32)
    return np.moveaxis(summed / 2, 0, axis)
