"""Settles each input's shape from what the model allows and what the reference holds."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from nightround.bundle.inputs import InputSpec, conformed
from nightround.bundle.specs import Columns
from nightround.errors import NightroundError
from nightround.stats.arrays import Array
from nightround.tables import fold
from nightround_models.intake.data.files import DataFile, listed
from nightround_models.intake.data.inputs import (
    Shape,
    array_names,
    counts_up,
    describe_shape,
    lengths_name,
    read_inputs,
    read_lengths,
    spare_columns,
    table_arrays,
    value_count,
    value_names,
    wrong_shape,
)
from nightround_models.intake.model.export import TEXT, Port
from nightround_models.intake.model.text import find_categories

if TYPE_CHECKING:  # `replay` imports this package, and has no need of the recipe
    from nightround_models.recipe import InputKeys


def settle_inputs(
    ports: Sequence[Port],
    file: DataFile,
    columns: Columns,
    keys: Sequence[InputKeys],
    category_lists: Sequence[Sequence[str]] = (),
) -> tuple[tuple[InputSpec, ...], Columns, dict[str, Array]]:
    """The specs, `columns` with the names that were found, by which later files are read, and the values."""
    names = [port.name for port in ports]
    if arrays := array_names(file, names, columns):
        shapes = [
            _with_free_axis(port, file.array(name).shape[1:], file, columns, own, names)
            for port, name, own in zip(ports, arrays, keys, strict=True)
        ]
    else:
        if file.tabular:
            columns = columns.model_copy(update={"inputs": _reference_columns(ports, file, columns, keys)})
        shapes = _table_shapes(ports, file, len(table_arrays(file, names, columns)))
    sizes = list(map(value_count, shapes))
    named = columns.inputs if all(sizes) and len(columns.inputs) == sum(sizes) else ()
    headings = [named[sum(sizes[:at]) :][:size] for at, size in enumerate(sizes)]
    categories = {
        port.name: find_categories(file, [arrays[at]] if arrays else headings[at], port, category_lists)
        for at, port in enumerate(ports)
        if port.dtype == TEXT or port.has_text
    }
    columns = columns.model_copy(update={"categories": categories})
    values = read_inputs(file, list(map(_spec, ports, shapes, keys, headings)), columns)
    return tuple(map(_spec, ports, shapes, keys, headings, values.values())), columns, values


def assumptions(
    ports: Sequence[Port], specs: Sequence[InputSpec], keys: Sequence[InputKeys]
) -> Iterator[str]:
    for port, spec, own in zip(ports, specs, keys, strict=True):
        if None in port.shape[1:] and None not in spec.shape:
            yield (
                f"The model takes {port.name!r} in several sizes, but the reference has only "
                f"{describe_shape(spec.shape)}, so the device will drop records of any other. "
                "If they vary in length, add `lengths` to the data."
            )
        if not own.modality and value_count(spec.shape) not in (1, len(spec.channel_names)):
            yield f'Took `modality` to be "{spec.modality}" for the input {spec.name!r}. Set it if it is not.'


def record_shape(port: Port, found: tuple[int, ...]) -> tuple[tuple[int, ...], Shape] | None:
    """The shape in which the export takes such a record, and what it declares for those axes."""
    if not port.shape:
        return found, (None,) * len(found)
    choices = [port.shape[1:], port.shape] if port.shape[0] in (None, 1) else [port.shape]
    return next(((shape, axes) for axes in choices if (shape := conformed(found, axes)) is not None), None)


def misfit(source: str, found: Shape, port: Port) -> NightroundError:
    batch, *axes = port.shape
    if batch not in (None, 1) and len(axes) >= len(found):
        return NightroundError(
            f"The model's input {port.name!r} has the shape {describe_shape(port.shape)}, with a fixed batch "
            f"of {batch}. Export it with a batch of 1, or with a dynamic first axis."
        )
    unbatched = batch not in (None, 1) or (len(port.shape) == len(found) and None in found)
    return wrong_shape(source, found, port.name, port.shape if unbatched else tuple(axes))


def table_width(ports: Sequence[Port]) -> int | None:
    """How many values the export takes for a record, unless it leaves that open."""
    sizes = [value_count(_declared_record(port)) for port in ports]
    return sum(sizes) if all(sizes) else None


def _declared_record(port: Port) -> Shape:
    if not port.shape:
        return (None,)
    return port.shape[1:] if port.shape[0] in (None, 1) else port.shape


def _reference_columns(
    ports: Sequence[Port], file: DataFile, columns: Columns, keys: Sequence[InputKeys]
) -> tuple[str, ...]:
    """The columns that fill the inputs, in order. The file's own order serves only where no name is known."""
    if columns.inputs:
        return columns.inputs
    width, known = table_width(ports), list[str]()
    for port, own in zip(ports, keys, strict=True):
        known += value_names(
            port.name, value_count(_declared_record(port)) or len(own.channels), own.channels
        )
    complete = bool(known) and width in (None, len(known))
    known = [_heading(file, name) for name in known]
    if complete and all(map(file.has, known)):
        return tuple(known)
    if width == len(own_names := tuple(port.name for port in ports)) and all(map(file.has, own_names)):
        return own_names  # the recipe has given their channels other names
    spare = spare_columns(file, columns, width)
    fix = (
        "List the model's columns, in its order, as `inputs` under [columns] in the recipe, or with "
        f"--inputs for `init`. The columns are: {listed(spare, 100)}."
    )
    if len(spare) != width:
        raise NightroundError(
            f"{file.source} has {len(spare)} columns that could be inputs, and the model takes "
            f"{width or 'any number'}. {fix}"
        )
    if complete and any(file.has(a) and fold(a) != fold(b) for a, b in zip(known, spare, strict=True)):
        raise NightroundError(
            f"{file.source} has no column {listed(name for name in known if not file.has(name))}, and its "
            f"others are not in the order {listed(known)}. {fix}"
        )
    return tuple(spare)


def _heading(file: DataFile, name: str) -> str:
    """skl2onnx names the input for the column "Temp (°C)" Temp___C_."""
    alike = [own for own in file.names if re.sub(r"\W", "_", own, flags=re.ASCII) == name]
    return alike[0] if len(alike) == 1 and not file.has(name) else name


def _table_shapes(ports: Sequence[Port], file: DataFile, count: int) -> list[Shape]:
    shapes = list(map(_declared_record, ports))
    if table_width(ports):
        return shapes
    if len(shapes) > 1 or not (fit := record_shape(ports[0], (count,))):
        raise NightroundError(
            f"{file.source} is a table, which does not give the shape of this model's records. "
            f"Save an .npz with an array for each of {listed(port.name for port in ports)}."
        )
    return [fit[0]]


def _with_free_axis(
    port: Port,
    found: tuple[int, ...],
    file: DataFile,
    columns: Columns,
    keys: InputKeys,
    inputs: Sequence[str],
) -> Shape:
    if not (fit := record_shape(port, found)):
        raise misfit(file.source, found, port)
    shape, declared = fit
    axes = [axis for axis, size in enumerate(declared) if size is None]
    if keys.length_axis is not None:
        axis = _axis(keys.length_axis, shape, "length_axis", port.name)
        if axis not in axes:
            raise NightroundError(
                f"`length_axis` is {axis}, but the model's input {port.name!r} is fixed at {shape[axis]} "
                "there. Remove the key, or export the model with that axis dynamic."
            )
    elif (name := lengths_name(file, port.name, columns)) and name not in inputs and axes:
        longest = read_lengths(file, name).max()
        axes = [axis for axis in axes if shape[axis] >= longest] or axes
        axes = [axis for axis in axes if shape[axis] == longest] or axes
        if len(axes) > 1:
            raise NightroundError(
                f"{file.source}: {name!r} could count along axis {axes[0]} or {axes[1]} of the input "
                f"{port.name!r}. Set `length_axis` in the recipe."
            )
        axis = axes[0]
    else:
        return shape
    return (*shape[:axis], None, *shape[axis + 1 :])


def _spec(
    port: Port, shape: Shape, keys: InputKeys, headings: Sequence[str], records: Array | None = None
) -> InputSpec:
    axis = keys.channel_axis
    if isinstance(axis, int) and shape[axis := _axis(axis, shape, "channel_axis", port.name)] is None:
        raise NightroundError(
            f"`channel_axis` is the axis along which {port.name!r} varies in length. Choose another."
        )
    numbered = len(headings) > 1 and counts_up(
        headings
    )  # pixel0, pixel1 and so on say nothing of the modality

    def settled(names: Sequence[str]) -> InputSpec:
        dtype = "float32" if port.dtype == TEXT else port.dtype
        return InputSpec.settle(
            port.name,
            dtype,
            shape,
            modality=keys.modality,
            channel_axis=axis,
            channel_names=tuple(names),
            records=records,
        )

    spec = settled(keys.channels or (headings if len(headings) in shape and not numbered else ()))
    count = 1 if spec.channel_axis is None else shape[spec.channel_axis]
    if keys.channels and len(keys.channels) != count:
        raise NightroundError(
            f"`channels` has {len(keys.channels)} names, but the input {port.name!r}, of shape "
            f"{describe_shape(shape)}, has {count} channels. Give one name for each, or set `channel_axis`."
        )
    names = keys.channels or (tuple(headings) if len(headings) == count else ())
    return spec.model_copy(update={"channel_names": names})


def _axis(axis: int, shape: Shape, key: str, name: str) -> int:
    if not -len(shape) <= axis < len(shape):
        raise NightroundError(
            f"`{key}` is {axis}, but a record of {name!r} has the shape {describe_shape(shape)}. "
            "Count its axes from 0, without the batch axis."
        )
    return axis % len(shape)
