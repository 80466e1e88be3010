"""Says what form a record should have had, and what it had.

These sentences are shown, so they repeat only names that the bundle has, and no length of a
recording: a name could be a patient's, and a length says something about one.
"""

from collections.abc import Collection, Sequence

import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.bundle.manifest import Manifest
from nightround.bundle.specs import OutputSource, OutputSpec
from nightround.stats.arrays import Array
from nightround_client.protocol import Values

MOST_NAMES = 6
LONGEST_SHOWN_AXIS = 4  # colours, coordinates and a batch of one


def wrong_input(given: Values, manifest: Manifest) -> str:
    specs = manifest.inputs
    names = {name for spec in specs for name in (spec.name, *spec.channel_names)}
    wanted = _some([_wanted_input(spec, spec.name in manifest.columns.categories) for spec in specs])
    return f"Expected as the input {wanted}, but got {_came(given, names, manifest)}."


def wrong_output(given: Values, manifest: Manifest) -> str:
    sources = manifest.certified.outputs
    names = {name for out in manifest.outputs for name in (out.name, sources[out.name].tensor, *out.classes)}
    return f"{expected_output(manifest)}, but got {_came(given, names, manifest)}."


def expected_output(manifest: Manifest) -> str:
    outputs, sources = manifest.outputs, manifest.certified.outputs
    named = [
        f"{out.name!r}: " * (len(outputs) > 1) + _wanted_output(out, sources[out.name]) for out in outputs
    ]
    return f"Expected as the output {_some(named)}"


def _wanted_input(spec: InputSpec, has_text: bool) -> str:
    shape = ", ".join(str(size or "any") for size in spec.shape)
    whole = ", in whole numbers" * (np.dtype(spec.dtype).kind != "f")
    return f"{spec.name!r}: {'text' if has_text else spec.dtype} [{shape}]{whole}"


def _wanted_output(spec: OutputSpec, source: OutputSource) -> str:
    task = spec.task
    if source.decisions:
        return task.label_form
    return task.prediction_form if source.activation == "none" else f"the logits of {task.prediction_form}"


def _came(given: Values | dict[str, Array], names: Collection[str], manifest: Manifest) -> str:
    if not isinstance(given, dict):
        return _described(np.asarray(given), manifest)
    known = [f"{name!r}: {_came(each, names, manifest)}" for name, each in given.items() if name in names]
    unknown = ["names that the bundle does not have"] * (len(known) < len(given))
    return f"{{{_some(unknown + known)}}}"


def _described(array: Array, manifest: Manifest) -> str:
    """Where inputs run in time, a size that the bundle does not fix could be a recording's length."""
    fixed = {size for spec in manifest.inputs for size in spec.shape} | {
        out.width for out in manifest.outputs
    }
    timed = None in fixed or any(spec.form.axes.time is not None for spec in manifest.inputs)
    sizes = [
        "n" if timed and size not in fixed and size > LONGEST_SHOWN_AXIS else str(size)
        for size in array.shape
    ]
    return f"{array.dtype.name if array.dtype.kind in 'biuf' else 'text'} [{', '.join(sizes)}]"


def _some(parts: Sequence[str]) -> str:
    return "; ".join([*parts[:MOST_NAMES], *["..."] * (len(parts) > MOST_NAMES)])
