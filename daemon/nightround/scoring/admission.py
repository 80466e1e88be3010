"""Turns what the application sent into columns that fit the bundle, or says why it cannot."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.bundle.manifest import Manifest
from nightround.bundle.outputs import canonical
from nightround.bundle.specs import OutputSource, OutputSpec
from nightround.stats.arrays import Array, Floats
from nightround.tables import is_missing
from nightround.tasks.names import match_names
from nightround.vocabulary import Cause
from nightround_client.protocol import Values

NO_GROUP = -1


class Session(NamedTuple):
    """As received: pairs of input and output, each an array or arrays by name."""

    group: str | None
    records: Sequence[tuple[Values, Values]]


class Admitted(NamedTuple):
    """Lists have an entry per record, and follow the manifest's inputs or outputs within it."""

    group: int
    inputs: list[list[Array]]
    outputs: list[list[Floats]]


def admit(session: Session, manifest: Manifest) -> Admitted | Cause:
    """Errors are caught without a look at their text, which could quote a value."""
    if not session.records:
        return Cause.EMPTY
    group = group_index(session.group, manifest)
    if group is None:
        return Cause.UNKNOWN_GROUP
    try:
        inputs = [_inputs(given, manifest.inputs) for given, _ in session.records]
    except (ValueError, LookupError, TypeError):
        return Cause.WRONG_INPUT
    try:
        outputs = [_outputs(given, manifest) for _, given in session.records]
    except (ValueError, LookupError, TypeError):
        return Cause.WRONG_OUTPUT
    return Admitted(group, inputs, outputs)


def group_index(name: str | None, manifest: Manifest) -> int | None:
    """None for a group that the bundle does not know. A bundle with no groups has no use for any."""
    if not name or not manifest.groups:
        return NO_GROUP
    if name in manifest.groups:
        return manifest.groups.index(name)
    return match_names([name], manifest.groups).get(name, NO_GROUP if is_missing(name) else None)


def _inputs(given: Values, specs: Sequence[InputSpec]) -> list[Array]:
    if len(specs) > 1:
        parts = [given[spec.name] for spec in specs] if isinstance(given, dict) else list(given.reshape(-1))
        return [_fitted(part, spec) for part, spec in zip(parts, specs, strict=True)]
    (spec,) = specs
    if not isinstance(given, dict):
        return [_fitted(given, spec)]
    if spec.name in given or not spec.channel_names:
        return [_fitted(_named_or_only(given, spec.name), spec)]
    channels = [np.asarray(given[name]) for name in spec.channel_names]
    return [_fitted(np.stack(channels, spec.channel_axis or 0), spec)]


def _fitted(given: object, spec: InputSpec) -> Array:
    array = spec.conform(_numbers(given))
    if array is None:
        raise ValueError("another shape")
    if array.dtype == spec.dtype:
        return array
    with np.errstate(all="ignore"):
        converted = array.astype(spec.dtype)
    if converted.dtype.kind != "f" and not np.array_equal(converted, array):
        raise ValueError("not whole numbers in range")
    return converted


def _outputs(given: Values, manifest: Manifest) -> list[Floats]:
    outputs = []
    for spec in manifest.outputs:
        source = manifest.certified.outputs[spec.name]
        raw = _output(given, source, spec, alone=len(manifest.outputs) == 1)
        outputs.append(canonical(raw.reshape(1, -1), source, spec)[0])
    return outputs


def _output(given: Values, source: OutputSource, spec: OutputSpec, alone: bool) -> Array:
    found: object = given
    if isinstance(given, dict) and (spec.name in given or source.tensor in given):
        found = given[spec.name if spec.name in given else source.tensor]
    elif not alone:
        raise LookupError("a model with several outputs needs them by name")
    if not isinstance(found, dict):
        return _numbers(found)
    if len(found) == 1:
        return _numbers(*found.values())
    by_class = {column: found[key] for key, column in spec.task.class_indices(found).items()}
    return _numbers([by_class[column] for column in np.argsort(source.columns or range(spec.width))])


def _named_or_only(given: dict[str, Array | dict[str, Array]], name: str) -> object:
    return given[name] if len(given) != 1 else next(iter(given.values()))


def _numbers(given: object) -> Array:
    array = np.asarray(given)
    if array.dtype.kind not in "biuf":
        raise TypeError("not numbers")
    return array
