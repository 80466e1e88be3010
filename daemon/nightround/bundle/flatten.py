"""Any inputs as one row of bounded length per record, for a projection to work on."""

import math
from collections.abc import Sequence

import numpy as np

from nightround.bundle import records
from nightround.bundle.records import Inputs
from nightround.bundle.specs import InputSpec
from nightround.stats.arrays import Array, Floats

MOST_VALUES = 1024  # per input with several axes; a table keeps all its columns


def flatten(inputs: Inputs, specs: Sequence[InputSpec]) -> Floats:
    return records.map_blocks(
        lambda block: np.hstack([_row(block[spec.name], spec) for spec in specs]), inputs
    )


def _row(block: Array, spec: InputSpec) -> Array:
    if None in spec.shape:
        block = _mean_and_spread(block, spec.shape.index(None) + 1)
    while block.ndim > 2 and math.prod(block.shape[1:]) > MOST_VALUES:
        block = _halve(block, int(np.argmax(block.shape[1:])) + 1)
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
