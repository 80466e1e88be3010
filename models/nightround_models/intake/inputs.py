"""Finds a model's inputs in a data file, and gives them the model's shape and type."""

import math
import re
from collections.abc import Sequence

import numpy as np

from nightround.bundle import records
from nightround.bundle.specs import Columns, InputSpec, conformed
from nightround.errors import NightroundError
from nightround.stats.arrays import Array, Ints
from nightround.tables import fold
from nightround_models.intake.files import Arrays, DataFile, Sheet, listed

Shape = tuple[int | None, ...]

_ROW_NUMBERS = re.compile(r"unnamed:0|index|id")


def read_inputs(file: DataFile, specs: Sequence[InputSpec], columns: Columns) -> dict[str, Array]:
    names = [spec.name for spec in specs]
    if isinstance(file, Arrays) and (arrays := array_names(file, names, columns)):
        found = [file.numbers(name) for name in arrays]
    else:
        found = _split_table(file, specs, columns)
    inputs = {}
    for spec, array in zip(specs, found, strict=True):
        array = _in_shape(array, spec, file.source)
        if None in spec.shape and (lengths := lengths_name(file, spec.name, columns)):
            array = _zero_padding(array, spec, file, lengths)
            array = unpadded(_in_type(array, spec, file.source), spec.shape.index(None), file, lengths)
        else:
            array = _in_type(array, spec, file.source)
        inputs[spec.name] = array
    return inputs


def array_names(file: Arrays, inputs: Sequence[str], columns: Columns) -> Sequence[str]:
    """The array of each input, or nothing where the inputs are cut from a table."""
    for names in (columns.inputs, ["x"], inputs):
        if len(names) == len(inputs) and all(map(file.has, names)):
            return names
    return ()


def table_columns(
    file: DataFile, inputs: Sequence[str], width: int | None, columns: Columns
) -> Sequence[str]:
    """The columns that fill the inputs, in order. `width` is how many values the model takes."""
    if isinstance(file, Arrays):
        for names in (columns.inputs, ["x"]):
            if names and all(map(file.has, names)):
                return names
        wanted = "an array 'x'" if len(inputs) == 1 else f"an array for each of {listed(inputs)}"
        raise NightroundError(
            f"{file.source} needs {wanted}, and has: {listed(file.names)}. "
            "Name them so when you call np.savez, or list your names as `inputs` under [columns]."
        )
    if columns.inputs:
        return columns.inputs
    if width == len(inputs) and all(map(file.has, inputs)):
        return inputs
    others = spare_columns(file, columns)
    if len(others) != width:
        raise NightroundError(
            f"{file.source} has {len(others)} columns that could be inputs, and the model takes "
            f"{width or 'any number'}. List the model's columns, in its order, as `inputs` under [columns] "
            f"in the recipe. The columns are: {listed(others)}."
        )
    return others


def spare_columns(file: DataFile, columns: Columns) -> list[str]:
    """Those that have no other role, and do not number the rows."""
    roles = set(map(fold, columns.roles))
    return [name for name in file.names if fold(name) not in roles and not _ROW_NUMBERS.fullmatch(fold(name))]


def lengths_name(file: DataFile, input_name: str, columns: Columns) -> str | None:
    return next(filter(file.has, (f"{input_name}_lengths", columns.lengths)), None)


def read_lengths(file: DataFile, name: str, longest: float = math.inf) -> Ints:
    lengths = file.block([name])
    usable = (lengths >= 1) & (lengths <= longest) & np.isfinite(lengths) & (lengths == np.floor(lengths))
    if lengths.shape[1] != 1 or not usable.all():
        limit = f" to {longest}, the padded length" if longest < math.inf else ""
        problem = f"is not a length. Give each record one whole number from 1{limit}."
        raise file.error(int(usable.all(axis=1).argmin()), name, problem)
    return lengths[:, 0].astype(np.intp)


def unpadded(array: Array, axis: int, file: DataFile, name: str) -> Array:
    lengths = read_lengths(file, name, array.shape[axis + 1])
    before = (slice(None),) * axis
    return records.stack([record[(*before, slice(n))] for record, n in zip(array, lengths, strict=True)])


def value_count(shape: Shape) -> int:
    """Of one record, or 0 where that varies."""
    return math.prod(size or 0 for size in shape)


def describe_shape(shape: Shape) -> str:
    return f"[{', '.join('any' if size in (None, -1) else str(size) for size in shape)}]"


def wrong_shape(source: str, found: Shape, name: str, wanted: Shape) -> NightroundError:
    """`found` and `wanted` are shapes of one record."""
    fix = "Save the records as the model receives them, after any preprocessing."
    if len(found) == len(wanted) > 1 and all(size is None or size in found for size in wanted):
        fix = "The axes seem to be in another order: move them with np.transpose."
    elif value_count(found) == value_count(wanted) > 0:
        fix = "The number of values is right: reshape them as the application does."
    return NightroundError(
        f"{source} has records of shape {describe_shape(found)}, "
        f"but the model's input {name!r} takes {describe_shape(wanted)}. {fix}"
    )


def _split_table(file: DataFile, specs: Sequence[InputSpec], columns: Columns) -> list[Array]:
    sizes = [value_count(spec.shape) for spec in specs]
    if 0 in sizes and isinstance(file, Sheet):
        raise NightroundError(
            f"{file.source} is a table, but this model's records vary in length. "
            "Save them as .npz, padded, with `lengths` beside them."
        )
    if not columns.inputs and len(specs) == 1 and len(specs[0].channel_names) == sizes[0]:
        columns = columns.model_copy(update={"inputs": specs[0].channel_names})
    table = file.block(table_columns(file, [spec.name for spec in specs], sum(sizes), columns))
    if table.shape[1] != sum(sizes):
        raise NightroundError(
            f"{file.source} gives {table.shape[1]} values for each record, but the model takes {sum(sizes)}. "
            "Check the file, and `inputs` under [columns] in the recipe."
        )
    parts = np.split(table, np.cumsum(sizes)[:-1], axis=1)
    return [part.reshape(len(table), *spec.shape) for part, spec in zip(parts, specs, strict=True)]


def _in_shape(array: Array, spec: InputSpec, source: str) -> Array:
    shape = conformed(array.shape[1:], spec.shape)
    if shape is None:
        raise wrong_shape(source, array.shape[1:], spec.name, spec.shape)
    return array.reshape(len(array), *shape)


def _zero_padding(array: Array, spec: InputSpec, file: DataFile, name: str) -> Array:
    """Padding may be NaN even where the model takes whole numbers."""
    if np.dtype(spec.dtype).kind == "f":
        return array
    along = np.moveaxis(array.copy(), spec.shape.index(None) + 1, 1)
    along[np.arange(along.shape[1]) >= read_lengths(file, name)[:, np.newaxis]] = 0
    return np.moveaxis(along, 1, spec.shape.index(None) + 1)


def _in_type(array: Array, spec: InputSpec, source: str) -> Array:
    with np.errstate(all="ignore"):
        converted = np.ascontiguousarray(array, spec.dtype)
    if converted.dtype.kind != "f" and not (same := (converted == array).reshape(len(array), -1)).all():
        raise NightroundError(
            f"{source}, record {same.all(axis=1).argmin() + 1}: the model's input {spec.name!r} takes "
            f"{spec.dtype}, and a value is missing, fractional or out of that range. "
            "Save the records as the model receives them."
        )
    return converted
