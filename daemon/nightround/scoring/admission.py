"""Turns what the application sent into columns that fit the bundle, or says why it cannot."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nightround.bundle import categories
from nightround.bundle.inputs import InputSpec
from nightround.bundle.manifest import Manifest
from nightround.bundle.outputs import canonical
from nightround.bundle.specs import OutputSource, OutputSpec
from nightround.scoring import forms
from nightround.stats.arrays import Array, Floats
from nightround.tables import is_missing
from nightround.tasks.names import match_names
from nightround.vocabulary import Cause
from nightround_client.protocol import Values

NO_GROUP = -1
WRONG_FORM = (
    ValueError,
    LookupError,
    TypeError,
)  # caught without a look at the text, which could quote a value


class ReceivedSession(NamedTuple):
    """As received: pairs of input and output, each an array or arrays by name."""

    group: str | None
    records: Sequence[tuple[Values, Values]]


class Admitted(NamedTuple):
    """Lists have an entry per record, and follow the manifest's inputs or outputs within it."""

    group: int
    inputs: list[list[Array]]
    outputs: list[list[Floats]]


class Refused(NamedTuple):
    cause: Cause
    complaint: str = ""
    """What was expected and what came. It holds nothing of the patient."""


def admit(session: ReceivedSession, manifest: Manifest) -> Admitted | Refused:
    if not session.records:
        return Refused(Cause.EMPTY)
    group = group_index(session.group, manifest)
    if group is None:
        return Refused(Cause.UNKNOWN_GROUP)
    admitted = Admitted(group, [], [])
    for given_input, given_output in session.records:
        try:
            admitted.inputs.append(_inputs(given_input, manifest))
        except WRONG_FORM:
            return Refused(Cause.WRONG_INPUT, forms.wrong_input(given_input, manifest))
        try:
            admitted.outputs.append(_outputs(given_output, manifest))
        except WRONG_FORM:
            return Refused(Cause.WRONG_OUTPUT, forms.wrong_output(given_output, manifest))
    return admitted


def group_index(name: str | None, manifest: Manifest) -> int | None:
    """None for a group that the bundle does not know. A bundle with no groups has no use for any."""
    if not name or not manifest.groups:
        return NO_GROUP
    if name in manifest.groups:
        return manifest.groups.index(name)
    return match_names([name], manifest.groups).get(name, NO_GROUP if is_missing(name) else None)


def _inputs(given: Values, manifest: Manifest) -> list[Array]:
    specs, known = manifest.inputs, manifest.columns.categories
    parts: list[object]
    if isinstance(given, dict):
        parts = [_input(given, spec, known.get(spec.name), alone=len(specs) == 1) for spec in specs]
    else:
        parts = list(given.reshape(-1)) if len(specs) > 1 else [given]
    return [_fitted(part, spec, known.get(spec.name)) for part, spec in zip(parts, specs, strict=True)]


def _input(
    given: dict[str, Array | dict[str, Array]],
    spec: InputSpec,
    known: categories.Categories | None,
    alone: bool,
) -> object:
    """By its own name, or else a channel at a time."""
    if spec.name in given:
        return given[spec.name]
    if alone and len(given) == 1:
        return next(iter(given.values()))
    channels = [np.asarray(given[name], object if known else None) for name in spec.channel_names]
    return np.stack(channels, spec.channel_axis or 0)


def _fitted(given: object, spec: InputSpec, known: categories.Categories | None) -> Array:
    array = spec.conform(_coded(given, known) if known else _numbers(given))
    if array is None:
        raise ValueError("another shape")
    if array.dtype == spec.dtype:
        return array
    with np.errstate(all="ignore"):
        converted = array.astype(spec.dtype)
    if converted.dtype.kind != "f" and not np.array_equal(converted, array):
        raise ValueError("not whole numbers in range")
    return converted


def _coded(given: object, known: categories.Categories) -> Array:
    array = np.asarray(given)
    values = [
        categories.encode(np.asarray(value), texts) if texts else float(value)
        for value, texts in zip(array.flat, known, strict=True)
    ]
    return np.array(values).reshape(array.shape)


def _outputs(given: Values, manifest: Manifest) -> list[Floats]:
    sources, predictions = manifest.certified.outputs, []
    for spec in manifest.outputs:
        source = sources[spec.name]
        found: object = given
        if isinstance(given, dict) and spec.name in given:
            found = given[spec.name]
        elif isinstance(given, dict) and source.tensor in given:
            found = given[source.tensor]
        elif any(other.tensor != source.tensor for other in sources.values()):
            raise LookupError("outputs from several tensors are needed by name")
        raw = _output(found, source, spec)
        if found is given and len(sources) > 1 and raw.size <= len(source.part):
            raise ValueError("a part of the tensor that feeds several outputs")
        predictions.append(canonical(raw.reshape(1, -1), source, spec)[0])
    return predictions


def _output(found: object, source: OutputSource, spec: OutputSpec) -> Array:
    if isinstance(found, dict) and len(found) > 1:
        by_class = {column: found[key] for key, column in spec.task.class_indices(found).items()}
        return _numbers([by_class[column] for column in np.argsort(source.columns or range(spec.width))])
    if isinstance(found, dict):
        (found,) = found.values()
    return np.asarray(found) if source.decisions else _numbers(found)


def _numbers(given: object) -> Array:
    array = np.asarray(given)
    if array.dtype.kind not in "biuf":
        raise TypeError("not numbers")
    return array
