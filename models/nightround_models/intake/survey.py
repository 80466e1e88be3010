"""What can be learnt from an export and a data file alone, for `nightround init`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.bundle.runtime import Model
from nightround.bundle.specs import Columns, OutputSource, OutputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Array
from nightround.stats.tasks import Kind
from nightround.tables import fold, is_missing
from nightround.tasks.names import match_names, plain
from nightround_models.dataset import Dataset
from nightround_models.intake.datasets import with_identities
from nightround_models.intake.export import Export
from nightround_models.intake.files import Arrays, DataFile, Sheet, listed, open_data
from nightround_models.intake.input_specs import settle_inputs
from nightround_models.intake.inputs import read_inputs, spare_columns
from nightround_models.intake.naming import USUAL_NAMES, usual_name
from nightround_models.intake.sources import are_probabilities, evident_positive
from nightround_models.intake.trial import Trial, try_export
from nightround_models.recipe import InputKeys

USUAL_LABELS = ("label", "labels", "target", "outcome", "class")


@dataclass(frozen=True)
class FoundOutput:
    name: str
    label: tuple[str, ...]
    kind: Kind
    tensor: str
    logits: bool = False
    classes: tuple[str, ...] = ()
    classes_guessed: bool = False
    """The export does not name them, and the labels are not its column numbers."""
    rarer: str | None = None
    """Of two classes that are not yes and no: the likelier to be the finding."""
    error: float = 0
    """Of a regression: the mean absolute error on the file."""


@dataclass(frozen=True)
class Survey:
    inputs: tuple[InputSpec, ...]
    outputs: tuple[FoundOutput, ...]
    columns: Columns
    data: Dataset
    has_subjects: bool


def survey(model: Path, path: Path, labels: Sequence[str], inputs: Sequence[str]) -> Survey:
    """`labels` and `inputs` are names in the file, where the user has given them."""
    export = Export.load(model)
    ports = [port.name for port in export.inputs]
    file = open_data(path, [*labels, *inputs, *ports, "y", *USUAL_LABELS, *USUAL_NAMES["subject"]])
    taken = (*ports, *inputs, *labels)
    roles = {role: name for role in USUAL_NAMES if (name := usual_name(file, role, taken))}
    columns = Columns.model_validate({"inputs": inputs, **roles})
    labels = labels or _likely_labels(file, export, columns)
    columns = columns.model_copy(update={"labels": {name: (name,) for name in labels}})
    if absent := [name for name in (*labels, *inputs) if not file.has(name)]:
        raise NightroundError(
            f"{path} has no {file.noun} {listed(absent)}. Use one of: {listed(file.names)}."
        )
    specs, columns = settle_inputs(export, file, columns, [InputKeys()] * len(ports))
    values = read_inputs(file, specs, columns)
    trial = try_export(export, specs, values, {})
    outputs = _outputs(trial, file, labels, values)
    return Survey(specs, outputs, columns, with_identities(file, values, {}, columns), "subject" in roles)


def _likely_labels(file: DataFile, export: Export, columns: Columns) -> list[str]:
    ports = [port.name for port in export.inputs]
    spare = [name for name in file.names if fold(name) not in map(fold, (*ports, *columns.inputs))]
    by_output = [name for name in spare if name.lower().startswith("y_") or name in export.outputs]
    usual = [name for name in spare if fold(name) in USUAL_LABELS]
    y_is_coordinate = isinstance(file, Sheet) and file.has("x") and (usual or file.has("z"))
    found = ["y"] if "y" in map(fold, spare) and not y_is_coordinate else by_output or usual[:1]
    if not found and (columns.inputs or all(map(file.has, ports))):
        left = [name for name in spare_columns(file, columns) if name in spare]
        found = left if len(left) == 1 else []
    if not found:
        raise NightroundError(
            f"Cannot tell which {file.noun} of {file.source} holds the true outcomes. "
            f"Name it with --label. It has: {listed(file.names, 100)}."
        )
    return found


def _outputs(trial: Trial, file: DataFile, labels: Sequence[str], values: Inputs) -> tuple[FoundOutput, ...]:
    """Several labels make several outputs if there is a tensor for each, and else one of several columns."""
    free = [name for name, each in trial.returned.items() if each.values.dtype.kind == "f"]
    groups = [(name,) for name in labels] if len(free) >= len(labels) else [tuple(labels)]
    outputs = []
    for label in groups:
        name = label[0][2:] if label[0].lower().startswith("y_") else label[0]
        truth = _truth(file, label)
        named = [tensor for tensor in free if fold(tensor) == fold(name)]
        fitting = {
            tensor: kind for tensor in named or free if (kind := _kind(truth, trial.returned[tensor].values))
        }
        if not fitting:
            raise NightroundError(
                f"No output of {trial.export.path} gives probabilities, logits or values that fit the labels "
                f"in {listed(label)}, which are {listed(_distinct(truth), 12)}. Its outputs are "
                f"{listed(trial.export.outputs)}. Correct any stray label, and check --label."
            )
        tensor = max(fitting, key=lambda each: _plausibility(trial.returned[each].values, fitting[each]))
        free.remove(tensor)
        outputs.append(_describe(trial, FoundOutput(name, label, fitting[tensor], tensor), truth, values))
    return tuple(outputs)


def _truth(file: DataFile, label: Sequence[str]) -> Array:
    """(records, columns) of numbers, or (records,) of text."""
    if isinstance(file, Arrays) and file.array(label[0]).dtype.kind in "US":
        return file.identifiers(label[0])
    try:
        return file.block(label).astype(float)
    except NightroundError:
        if len(label) > 1:
            raise
        return file.identifiers(label[0])


def _spelt(labels: Array) -> list[str]:
    return [f"{value:.15g}" if isinstance(value, float) else value for value in labels.tolist()]


def _distinct(truth: Array) -> list[str]:
    spelt = _spelt(np.unique(truth))
    return list(
        {plain(text): text for text in spelt if plain(text) == "none" or not is_missing(text)}.values()
    )


def _kind(truth: Array, returned: Array) -> Kind | None:
    width = returned.shape[1]
    known = truth[np.isfinite(truth).all(axis=1)] if truth.ndim > 1 else truth
    if truth.ndim > 1 and truth.shape[1] > 1:
        if not np.isin(known, (0, 1)).all():
            return "regression" if width == truth.shape[1] else None
        exclusive = width == truth.shape[1] and (known.sum(axis=1) == 1).all()
        independent = are_probabilities(returned, "multilabel") != are_probabilities(
            returned, "classification"
        )
        if exclusive and not independent:
            return "classification"
        return "multilabel" if width in (truth.shape[1], 2 * truth.shape[1]) else None
    if (truth.ndim == 1 or (known == np.rint(known)).all()) and len(_distinct(truth)) <= max(2, width):
        return "classification"
    return "regression" if truth.ndim > 1 and width == 1 else None


def _plausibility(returned: Array, kind: Kind) -> tuple[bool, int]:
    """Probabilities beat the logits beside them, and a narrow tensor beats an embedding."""
    return kind != "regression" and are_probabilities(returned, kind), -returned.shape[1]


def _describe(trial: Trial, found: FoundOutput, truth: Array, values: Inputs) -> FoundOutput:
    returned = trial.returned[found.tensor]
    if found.kind == "regression":
        spec = OutputSpec(name=found.name, kind="regression", width=truth.shape[1], tolerance=1)
        model = Model(trial.export.onnx, trial.spec({spec.name: OutputSource(tensor=found.tensor)}), [spec])
        gaps = np.abs(model(values)[spec.name] - truth)
        return replace(found, error=float(gaps[np.isfinite(gaps)].mean()) if np.isfinite(gaps).any() else 0)
    found = replace(found, logits=not are_probabilities(returned.values, found.kind))
    if found.kind == "multilabel" or truth[0].size > 1:
        return found
    width, seen = max(2, returned.values.shape[1]), _distinct(truth)
    classes = returned.keys or trial.export.own_classes(width) or tuple(map(str, range(width)))
    if len(match_names(seen, classes)) < len(seen) == width and all(map(str.isdigit, classes)):
        found, classes = replace(found, classes_guessed=True), tuple(seen)
    return replace(found, classes=classes, rarer=_rarer(truth, classes))


def _rarer(truth: Array, classes: tuple[str, ...]) -> str | None:
    if len(classes) != 2 or evident_positive(classes) is not None:
        return None
    labels = _spelt(truth.ravel())
    meaning = match_names(set(labels), classes)
    counts = Counter(meaning.get(label) for label in labels)
    return classes[counts[1] <= counts[0]]
