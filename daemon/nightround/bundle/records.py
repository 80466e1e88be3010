"""Records in columns: the one form in which inputs travel, in the office and on the device."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from nightround.stats.arrays import Array, Floats, Ints

Inputs: TypeAlias = Mapping[str, Array]
"""Named arrays, a record per row. Where records differ in length, an object array holds one array each."""

BLOCK_VALUES = 1 << 18  # a network's activations are many times its input
BLOCK_RECORDS = 4096


def stack(records: Sequence[Array]) -> Array:
    """One column from single records, of equal shape or not."""
    if len({record.shape for record in records}) == 1:
        return records[0][np.newaxis] if len(records) == 1 else np.array(records)
    column = np.empty(len(records), object)
    for row, record in enumerate(records):
        column[row] = record
    return column


def count(inputs: Inputs) -> int:
    return len(next(iter(inputs.values())))


def take(inputs: Inputs, rows: Array | slice) -> dict[str, Array]:
    return {name: column[rows] for name, column in inputs.items()}


def blocks(inputs: Inputs) -> Iterator[tuple[Ints | slice, dict[str, Array]]]:
    """Rectangular blocks of bounded size, each with the rows that it came from."""
    ragged = [column for column in inputs.values() if column.dtype == object]
    if not ragged:
        step = _records_per_block(inputs, 0)
        for start in range(0, count(inputs), step):
            yield slice(start, start + step), take(inputs, slice(start, start + step))
        return
    rows_by_shape = defaultdict(list)
    for row, records in enumerate(zip(*ragged, strict=True)):
        rows_by_shape[tuple(record.shape for record in records)].append(row)
    for alike in rows_by_shape.values():
        step = _records_per_block(inputs, alike[0])
        for start in range(0, len(alike), step):
            rows = np.array(alike[start : start + step])
            yield rows, {name: stack(list(column[rows])) for name, column in inputs.items()}


def map_blocks(function: Callable[[dict[str, Array]], Floats], inputs: Inputs) -> Floats:
    """Apply a function of rectangular blocks to all records, keeping their order."""
    return map_blocks_to_many(lambda block: [np.asarray(function(block), float)], inputs)[0]


def map_blocks_to_many(function: Callable[[dict[str, Array]], list[Floats]], inputs: Inputs) -> list[Floats]:
    results: list[Floats] = []
    for rows, block in blocks(inputs):
        parts = function(block)
        results = results or [np.empty((count(inputs), *part.shape[1:]), part.dtype) for part in parts]
        for result, part in zip(results, parts, strict=True):
            result[rows] = part
    return results


def _records_per_block(inputs: Inputs, row: int) -> int:
    values = sum(column[row].size for column in inputs.values())
    return min(max(1, BLOCK_VALUES // max(1, values)), BLOCK_RECORDS)
