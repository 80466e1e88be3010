"""Finds a model's inputs in a data file, and gives them the model's shape and type."""

import math
import re
from collections.abc import Sequence

import numpy as np

from nightround.bundle import categories, records
from nightround.bundle.inputs import InputSpec, conformed
from nightround.bundle.specs import Columns
from nightround.errors import NightroundError
from nightround.stats.arrays import Array, Ints
from nightround.tables import fold
from nightround_models.intake.data.files import DataFile, listed

Shape = tuple[int | None, ...]

_NEVER_INPUTS = re.compile(r"unnamed:0|index|id|ypred.*")  # of folded names
_SELDOM_INPUTS = ("timestamp", "identifier", "period", "partition")  # NannyML's


def read_inputs(file: DataFile, specs: Sequence[InputSpec], columns: Columns) -> dict[str, Array]:
    names = [spec.name for spec in specs]
    if arrays := array_names(file, names, columns):
        found = [
            _array(file, name, columns.categories.get(own)) for name, own in zip(arrays, names, strict=True)
        ]
    else:
        found = _split_table(file, specs, columns)
    inputs = {}
    for spec, array in zip(specs, found, strict=True):
        array = _in_shape(array, spec, file.source)
        if None in spec.shape and (lengths := lengths_name(file, spec.name, columns)):
            array = _zero_padding(array, spec, file, lengths)
            array = unpadded(_in_type(array, spec, file), spec.shape.index(None), file, lengths)
        else:
            _refuse_padding(array, spec, file.source, columns.lengths)
            array = _in_type(array, spec, file)
        inputs[spec.name] = array
    return inputs


def array_names(file: DataFile, inputs: Sequence[str], columns: Columns) -> Sequence[str]:
    """The array of each input, or nothing where the inputs are cut from a table."""
    if file.tabular or (len(columns.inputs) > len(inputs) and all(map(file.has, columns.inputs))):
        return ()
    for names in (columns.inputs, ["x"], inputs):
        if len(names) == len(inputs) and all(map(file.has, names)):
            return names
    return ()


def table_arrays(file: DataFile, inputs: Sequence[str], columns: Columns) -> Sequence[str]:
    """The arrays that, side by side, fill the inputs."""
    for names in (columns.inputs, ["x"]):
        if names and all(map(file.has, names)):
            return names
    wanted = "an array 'x'" if len(inputs) == 1 else f"an array for each of {listed(inputs)}"
    raise NightroundError(
        f"{file.source} needs {wanted}, and has: {listed(file.names)}. "
        "Name them so when you call np.savez, or list your names as `inputs` under [columns] in the "
        "recipe, or with --inputs for `init`."
    )


def value_names(name: str, size: int, channels: Sequence[str]) -> Sequence[str]:
    """What an input's values are called, if each is a channel or there is only one."""
    return channels if len(channels) == size else [name] * (size == 1)


def _known_columns(file: DataFile, specs: Sequence[InputSpec], columns: Columns) -> Sequence[str]:
    """By name, since nothing says that this file has its columns in the reference's order."""
    width = sum(value_count(spec.shape) for spec in specs)
    own = [
        name for spec in specs for name in value_names(spec.name, value_count(spec.shape), spec.channel_names)
    ]
    choices = [names for names in (columns.inputs, own) if len(names) == width]
    if present := [names for names in choices if all(map(file.has, names))]:
        return present[0]
    if len(spare := spare_columns(file, columns, width)) == width and not choices and counts_up(spare):
        return spare
    if choices:
        raise NightroundError(
            f"{file.source} has no column {listed(name for name in choices[0] if not file.has(name))}, "
            f"which the model takes. Add or rename it. The columns are: {listed(file.names)}."
        )
    raise NightroundError(
        f"Cannot tell which column of {file.source} is which of the model's {width:,} values, because the "
        "reference does not name them. List the columns in the model's order as `inputs` under [columns] "
        "in the recipe, and build again. Or save this file as an .npz like the reference."
    )


def counts_up(names: Sequence[str]) -> bool:
    """Headings such as 0, 1, 2 or pixel1, pixel2, pixel3 state their own order."""
    stem = names[0].rstrip("01")
    return any(all(name == f"{stem}{number}" for number, name in enumerate(names, start)) for start in (0, 1))


def spare_columns(file: DataFile, columns: Columns, width: int | None = None) -> list[str]:
    """Those that have no other role. Bookkeeping counts only if a model of this `width` needs it."""
    roles = set(map(fold, columns.roles))
    spare = [
        name for name in file.names if fold(name) not in roles and not _NEVER_INPUTS.fullmatch(fold(name))
    ]
    return spare if len(spare) == width else [name for name in spare if fold(name) not in _SELDOM_INPUTS]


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


def _array(file: DataFile, name: str, known: categories.Categories | None) -> Array:
    """Numbers, or the codes of text."""
    if not known:
        return file.numbers(name)
    texts = file.array(name)
    if texts[0].size != len(known):
        raise wrong_shape(file.source, texts.shape[1:], name, (len(known),))
    columns = texts.reshape(len(texts), -1).T
    return np.column_stack(list(map(categories.encode, columns, known))).reshape(texts.shape)


def _split_table(file: DataFile, specs: Sequence[InputSpec], columns: Columns) -> list[Array]:
    sizes = [value_count(spec.shape) for spec in specs]
    if 0 in sizes and file.tabular:
        raise NightroundError(
            f"{file.source} is a table, but this model's records vary in length. "
            "Save them as .npz, padded, with `lengths` beside them."
        )
    names = (
        _known_columns(file, specs, columns)
        if file.tabular
        else table_arrays(file, [spec.name for spec in specs], columns)
    )
    if columns.categories and len(names) == sum(sizes):
        known = [
            texts
            for spec, size in zip(specs, sizes, strict=True)
            for texts in columns.categories.get(spec.name, [()] * size)
        ]
        table = np.column_stack(
            [
                _array(file, name, (texts,) if texts else None)
                for name, texts in zip(names, known, strict=True)
            ]
        )
    else:
        table = file.block(names)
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


def _refuse_padding(array: Array, spec: InputSpec, source: str, lengths: str) -> None:
    """Without lengths, padding would be taken for a sensor that has died."""
    if None not in spec.shape:
        return
    ends = (np.take(array, step, spec.shape.index(None) + 1).reshape(len(array), -1) for step in (0, -1))
    starts_blank, ends_blank = (((end == 0) | np.isnan(end)).all(axis=1) for end in ends)
    if (ends_blank & ~starts_blank).mean() > 0.5:
        raise NightroundError(
            f"{source} has no array {lengths!r}, but most records of {spec.name!r} end in zeros or NaN, "
            "like padding. Add it, with each record's true length."
        )


def _zero_padding(array: Array, spec: InputSpec, file: DataFile, name: str) -> Array:
    """Padding may be NaN even where the model takes whole numbers."""
    if np.dtype(spec.dtype).kind == "f":
        return array
    along = np.moveaxis(array.copy(), spec.shape.index(None) + 1, 1)
    along[np.arange(along.shape[1]) >= read_lengths(file, name)[:, np.newaxis]] = 0
    return np.moveaxis(along, 1, spec.shape.index(None) + 1)


def _in_type(array: Array, spec: InputSpec, file: DataFile) -> Array:
    with np.errstate(all="ignore"):
        converted = np.ascontiguousarray(array, spec.dtype)
    if converted.dtype.kind == "f" or converted.dtype == array.dtype:
        return converted
    if not (same := (converted == array).reshape(len(array), -1)).all():
        raise NightroundError(
            f"{file.source}, record {file.first_row + same.all(axis=1).argmin() + 1}: the model's input "
            f"{spec.name!r} takes {spec.dtype}, and a value is missing, fractional or out of that range. "
            "Save the records as the model receives them."
        )
    return converted
