"""Tries an export on a few real records, to learn how to feed it and what it returns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.bundle.runtime import as_array, feed
from nightround.bundle.specs import Columns, ModelSpec, OutputSource
from nightround.errors import NightroundError
from nightround.stats.arrays import Array
from nightround.tasks.classification import SUM_SLACK
from nightround_models.intake.data.files import listed
from nightround_models.intake.data.inputs import describe_shape
from nightround_models.intake.model.export import TEXT, Export, Port
from nightround_models.intake.model.input_specs import record_shape

PROBE_RECORDS = 32
ROUNDING = 0.01  # as a share of an output's largest value; half precision stays well below it
MOST_VALUES = 1_000_000
FREE = -1
CLOSED = ModelSpec(file="", inputs={}, outputs={})


@dataclass(frozen=True)
class Returned:
    """What one of the export's outputs held."""

    values: Array
    """(records, columns)"""
    shape: tuple[int, ...]
    """For a single record, with any batch axis."""
    keys: tuple[str, ...] = ()
    """The name of each column, where it has them."""

    @classmethod
    def of(cls, answers: Array, keys: tuple[str, ...] = ()) -> "Returned":
        """From the answers to all records. Wide ones are thinned, since only their form matters."""
        sample = answers[:: max(1, min(answers.size // MOST_VALUES, len(answers) // PROBE_RECORDS))]
        return cls(sample.reshape(len(sample), -1), (1, *answers.shape[1:]), keys)


@dataclass(frozen=True)
class Probe:
    """What is known of a model from a few of its answers."""

    model: str
    """Its name in a message."""
    returned: dict[str, Returned]
    feeding: ModelSpec = CLOSED
    """Complete but for its outputs."""
    export: Export | None = None

    @property
    def outputs(self) -> list[str]:
        """Also those that hold no numbers."""
        return list(self.export.outputs if self.export else self.returned)

    def spec(self, outputs: dict[str, OutputSource]) -> ModelSpec:
        return self.feeding.model_copy(update={"outputs": outputs})

    def own_classes(self, width: int) -> tuple[str, ...]:
        return _own_classes(self.export, width) if self.export else ()


def _own_classes(export: Export, width: int) -> tuple[str, ...]:
    return next((names for names in export.class_lists if len(names) == width), ())


def probe_export(
    export: Export, specs: Sequence[InputSpec], data: Inputs, columns: Columns, renamed: Mapping[str, str]
) -> Probe:
    feeding = _feeding(export, specs, columns, renamed)
    count = records.count(data)
    rows = np.unique(np.linspace(0, count - 1, PROBE_RECORDS).astype(int))
    singles = [next(records.blocks(records.take(data, slice(row, row + 1))))[1] for row in rows]
    try:
        runs = [_run(export, feeding, single) for single in singles]
        returned = {
            name: Returned(np.array([run[name][0].ravel() for run in runs]), array.shape, keys)
            for name, (array, keys) in runs[0].items()
            if all(run[name][0].shape == array.shape for run in runs)
        }
        repeated = _run(export, feeding, singles[0])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise export.failure(error) from None
    if not all(_alike(repeated[name][0].ravel(), each.values[0]) for name, each in returned.items()):
        raise NightroundError(
            f"{export.path} gives different answers for the same record. "
            "Export it in inference mode, without dropout: in PyTorch, call model.eval() first."
        )
    if not feeding.one_at_a_time and not _takes_batches(export, feeding, singles):
        feeding = feeding.model_copy(update={"one_at_a_time": True})
    return Probe(str(export.path), _without_first_class(export, returned), feeding, export)


def _without_first_class(export: Export, returned: dict[str, Returned]) -> dict[str, Returned]:
    """With zipmap="columns" each class has an output of its own. Of two, the second tells all."""
    parts = {name: each.values for name, each in returned.items() if each.values.dtype.kind == "f"}
    if len(parts) < 2 or not _own_classes(export, len(parts)):
        return returned
    joined = np.hstack(list(parts.values()))
    if joined.shape[1] > len(parts) or (np.abs(joined.sum(axis=1) - 1) > SUM_SLACK).any():
        return returned
    if len(parts) > 2:
        raise NightroundError(
            f"{export.path} returns each of its {len(parts)} classes in an output of its own, and the "
            'monitor needs them in one. Export it with options={"zipmap": False} in place of "columns".'
        )
    return {name: each for name, each in returned.items() if name != next(iter(parts))}


def _feeding(
    export: Export, specs: Sequence[InputSpec], columns: Columns, renamed: Mapping[str, str]
) -> ModelSpec:
    inputs, shapes, categories, singly = {}, {}, {}, export.scales_by_batch
    if unknown := set(renamed) - {port.name for port in export.inputs}:
        raise NightroundError(
            f"{export.path} has no input {listed(sorted(unknown))}. Correct its `inputs` in the recipe: "
            f"its own are {listed(port.name for port in export.inputs)}."
        )
    for port in export.inputs:
        spec = _counterpart(export, port, specs, renamed.get(port.name, port.name))
        ours = tuple(size or FREE for size in spec.shape)
        flat = (math.prod(ours),) if FREE not in ours else ours
        if not (fit := record_shape(port, ours) or record_shape(port, flat)):
            raise NightroundError(
                f"{export.path} takes {port.name!r} in the shape {describe_shape(port.shape)}, but the "
                f"records have the shape {describe_shape(spec.shape)}. Export it for the same records as the "
                "certified model, with a batch of 1 or a dynamic one."
            )
        shape = fit[0]
        inputs[port.name] = spec.name
        if (port.dtype == TEXT) != (spec.name in columns.categories):
            raise NightroundError(
                f"{export.path} takes {port.name!r} as {port.dtype}, unlike the certified model. "
                "Export it for the same records."
            )
        if port.dtype == TEXT:
            categories[port.name] = columns.categories[spec.name]
        if port.shape and len(shape) == len(port.shape):  # no batch axis
            shapes[port.name], singly = shape, True
        elif shape != ours:
            shapes[port.name], singly = (1 if FREE in shape else FREE, *shape), singly or FREE in shape
        singly = singly or port.shape[:1] == (1,)
    return ModelSpec(
        file=export.path.name,
        inputs=inputs,
        outputs={},
        one_at_a_time=singly,
        shapes=shapes,
        categories=categories,
    )


def _counterpart(export: Export, port: Port, specs: Sequence[InputSpec], name: str) -> InputSpec:
    """The certified model's input of that name, or else the only one that fits."""
    found = [spec for spec in specs if spec.name == name or len(specs) == 1] or [
        spec for spec in specs if record_shape(port, tuple(size or FREE for size in spec.shape))
    ]
    if len(found) != 1 or len(export.inputs) > len(specs):
        raise NightroundError(
            f"{export.path} has the input {port.name!r}, and the certified model has "
            f"{listed(spec.name for spec in specs)}. Say which it is in the recipe, as in "
            f'verifiers = [{{path = "{export.path.name}", inputs = {{"{port.name}" = "{specs[0].name}"}}}}].'
        )
    return found[0]


def _run(export: Export, feeding: ModelSpec, block: Inputs) -> dict[str, tuple[Array, tuple[str, ...]]]:
    """Each numeric output, with its keys if it is a ZipMap."""
    fed = feed(block, feeding, {port.name: port.dtype for port in export.inputs})
    outputs = {}
    for (name, kind), raw in zip(export.outputs.items(), export.session.run(None, fed), strict=True):
        keys = tuple(map(str, raw[0])) if kind.startswith("seq(map") else ()
        if keys and set(in_graph := _own_classes(export, len(keys))) == set(keys):
            keys = in_graph  # onnxruntime sorts a map, but an application may pass the columns as exported
        if (array := as_array(raw, keys)).dtype.kind in "biuf":
            outputs[name] = array, keys
    return outputs


def _takes_batches(export: Export, feeding: ModelSpec, singles: Sequence[Inputs]) -> bool:
    """A traced export can declare a dynamic batch, yet fail on one or mix its records."""
    first = singles[0]
    pair = [
        first,
        {name: np.flip(block) if block.dtype.kind == "f" else block for name, block in first.items()},
    ]
    batch = [each for each in singles if all(each[name].shape == first[name].shape for name in first)][:3]
    batch = batch if len(batch) > 1 else pair
    try:
        together = _run(
            export, feeding, {name: np.concatenate([each[name] for each in batch]) for name in first}
        )
        apart = [_run(export, feeding, each) for each in batch]
        return all(
            _alike(array.ravel(), np.concatenate([run[name][0].ravel() for run in apart]))
            for name, (array, _) in together.items()
        )
    except Exception:
        return False


def _alike(one: Array, other: Array) -> bool:
    scale = np.abs(other[np.isfinite(other)].astype(float)).max(initial=0)
    return one.shape == other.shape and np.allclose(one, other, rtol=0, atol=ROUNDING * scale, equal_nan=True)
