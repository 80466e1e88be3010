"""What can be learnt from an export and a data file alone, for `nightround init`."""

import re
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
from nightround.tables import fold, is_missing
from nightround.tasks import Classification, Multilabel, Regression, Segmentation, Task
from nightround.tasks.names import match_names, plain
from nightround_models.dataset import Dataset
from nightround_models.intake.data.answers import usual_answers
from nightround_models.intake.data.datasets import with_identities
from nightround_models.intake.data.files import DataFile, listed
from nightround_models.intake.data.inputs import spare_columns
from nightround_models.intake.data.naming import USUAL_NAMES, usual_name
from nightround_models.intake.data.opening import open_data
from nightround_models.intake.model.export import Export
from nightround_models.intake.model.input_specs import settle_inputs, table_width
from nightround_models.intake.model.outputs import evident_positive
from nightround_models.intake.model.probe import Probe, Returned, probe_export
from nightround_models.intake.model.sources import are_probabilities
from nightround_models.recipe import InputKeys

USUAL_LABELS = ("y_true", "label", "labels", "target", "outcome", "class", "mask", "masks")
PREDICTED = re.compile(r"y?(pred|hat|prob|score).*|output.*|.*pred(icted|iction)?")  # of folded names
FEWEST_PIXELS = 64


@dataclass(frozen=True)
class FoundOutput:
    name: str
    label: tuple[str, ...]
    task: type[Task]
    tensor: str
    tensor_columns: tuple[int, ...] = ()
    logits: bool = False
    classes: tuple[str, ...] = ()
    classes_guessed: bool = False
    """The export does not name them, and the labels are not its column numbers."""
    rarer: str | None = None
    """Of two classes that are not yes and no: the likelier to be the finding."""
    error: float = 0
    """Where it has a unit: the mean absolute error on the file."""

    @property
    def kind(self) -> str:
        return self.task.name


@dataclass(frozen=True)
class ModelSurvey:
    inputs: tuple[InputSpec, ...]
    outputs: tuple[FoundOutput, ...]
    columns: Columns
    data: Dataset
    has_subjects: bool
    labels_guessed: bool


def survey(model: Path, path: Path, labels: Sequence[str], inputs: Sequence[str]) -> ModelSurvey:
    """`labels` and `inputs` are names in the file, where the user has given them."""
    export = Export.load(model)
    ports = [port.name for port in export.inputs]
    file = open_data(path, [*labels, *inputs, *ports, "y", *USUAL_LABELS, *USUAL_NAMES["subject"]])
    taken = (*ports, *inputs, *labels)
    roles = {role: name for role in USUAL_NAMES if (name := usual_name(file, role, taken))}
    columns = Columns.model_validate({"inputs": inputs, **roles})
    guessed, labels = not labels, labels or _likely_labels(file, export, columns)
    columns = columns.model_copy(update={"labels": {name: (name,) for name in labels}})
    if absent := [name for name in (*labels, *inputs) if not file.has(name)]:
        raise NightroundError(
            f"{path} has no {file.noun} {listed(absent)}. Use one of: {listed(file.names)}."
        )
    if len(spare_columns(file, columns)) != table_width(export.inputs):
        answers = {name: usual_answers(file, _bare(name), False, False, (*taken, *labels)) for name in labels}
        columns = columns.model_copy(update={"answers": answers})
    keys = [InputKeys()] * len(ports)
    specs, columns, values = settle_inputs(export.inputs, file, columns, keys, export.category_lists)
    outputs = _outputs(probe_export(export, specs, values, columns, {}), file, labels, values)
    return ModelSurvey(
        specs, outputs, columns, with_identities(file, values, {}, columns), "subject" in roles, guessed
    )


def _likely_labels(file: DataFile, export: Export, columns: Columns) -> list[str]:
    """Never y_pred or the like, and only as a last resort what is named after one of the model's tensors."""
    ports = [port.name for port in export.inputs]
    taken = set(map(fold, (*ports, *columns.inputs)))
    spare = [name for name in file.names if fold(name) not in taken and not PREDICTED.fullmatch(fold(name))]
    usual = [name for label in USUAL_LABELS for name in spare if fold(name) == fold(label)]
    by_output = [name for name in spare if name.lower().startswith("y_") and name not in usual]
    by_tensor = [name for name in spare if name in export.outputs]
    y_is_coordinate = file.tabular and file.has("x") and (usual or file.has("z"))
    found = ["y"] if "y" in map(fold, spare) and not y_is_coordinate else by_output or usual[:1] or by_tensor
    if not found and (columns.inputs or all(map(file.has, ports))):
        left = [name for name in spare_columns(file, columns) if name in spare]
        found = left if len(left) == 1 else []
    if not found:
        raise NightroundError(
            f"Cannot tell which {file.noun} of {file.source} holds the true outcomes. "
            f"Name it with --label. It has: {listed(file.names, 100)}."
        )
    return found


def _bare(label: str) -> str:
    return label[2:] if label.lower().startswith("y_") else label


def _outputs(probe: Probe, file: DataFile, labels: Sequence[str], values: Inputs) -> tuple[FoundOutput, ...]:
    """Several labels make several outputs if there is a tensor for each, and else share one tensor."""
    free = [name for name, each in probe.returned.items() if each.values.dtype.kind == "f" or _is_grid(each)]
    groups = [(name,) for name in labels] if len(free) >= len(labels) else [tuple(labels)]
    outputs = []
    for label in groups:
        name, truth = _bare(label[0]), _truth(file, label)
        named = [tensor for tensor in free if fold(tensor) == fold(name)]
        fitting = {tensor: task for tensor in named or free if (task := _task(truth, probe.returned[tensor]))}
        if not fitting:
            raise NightroundError(
                f"No output of {probe.model} gives probabilities, logits or values that fit the labels "
                f"in {listed(label)}, which are {listed(_distinct(truth), 12)}. Its outputs are "
                f"{listed(probe.outputs)}. Correct any stray label, and check --label."
            )
        tensor = max(fitting, key=lambda each: _plausibility(probe.returned[each].values, fitting[each]))
        free.remove(tensor)
        found = FoundOutput(name, label, fitting[tensor], tensor)
        if found.task.probabilities:
            outputs.append(_with_classes(probe, found, truth))
        else:
            outputs += _with_errors(probe, found, truth, values)
    return tuple(outputs)


def _truth(file: DataFile, label: Sequence[str]) -> Array:
    """(records, columns) of numbers, or (records,) of text."""
    if file.array(label[0]).dtype.kind in "US" and not file.tabular:
        return file.identifiers(label[0])
    try:
        numbers = file.block(label)
        return numbers if numbers.shape[1] >= FEWEST_PIXELS else numbers.astype(float)
    except NightroundError:
        if len(label) > 1:
            raise
        return file.identifiers(label[0])


def _spelt(labels: Array) -> list[str]:
    return [f"{value:.15g}" if isinstance(value, float) else str(value) for value in labels.tolist()]


def _distinct(truth: Array) -> list[str]:
    spelt = _spelt(np.unique(truth))
    return list(
        {plain(text): text for text in spelt if plain(text) == "none" or not is_missing(text)}.values()
    )


def _is_grid(returned: Returned) -> bool:
    sizes = [size for size in returned.shape if size > 1]
    return len(sizes) > 1 and returned.values.shape[1] >= FEWEST_PIXELS and sizes[1:] != [2]


def _task(truth: Array, returned: Returned) -> type[Task] | None:
    values, width = returned.values, returned.values.shape[1]
    if _is_grid(returned) and truth[0].size >= FEWEST_PIXELS and (truth[:32] % 1 == 0).all():
        return Segmentation
    known = truth[np.isfinite(truth).all(axis=1)] if truth.ndim > 1 else truth
    if truth.ndim > 1 and truth.shape[1] > 1:
        if not np.isin(known, (0, 1)).all():
            return Regression if width == truth.shape[1] else None
        exclusive = width == truth.shape[1] and (known.sum(axis=1) == 1).all()
        independent = are_probabilities(values, exclusive=False) != are_probabilities(values, exclusive=True)
        if exclusive and not independent:
            return Classification
        return Multilabel if width in (truth.shape[1], 2 * truth.shape[1]) else None
    if (truth.ndim == 1 or (known == np.rint(known)).all()) and len(_distinct(truth)) <= max(2, width):
        return Classification
    return Regression if truth.ndim > 1 and width == 1 else None


def _plausibility(returned: Array, task: type[Task]) -> tuple[bool, bool, int]:
    """Probabilities beat the logits and the decisions beside them, and a narrow tensor beats an embedding."""
    probable = task.probabilities and are_probabilities(returned, task.exclusive)
    return returned.dtype.kind == "f", probable, -returned.shape[1]


def _with_errors(probe: Probe, found: FoundOutput, truth: Array, values: Inputs) -> list[FoundOutput]:
    """Values under several names may have several units, so each becomes an output of its own."""
    assert probe.export is not None
    spec = OutputSpec(name=found.name, kind=found.task.name, width=truth.shape[1], tolerance=1)
    model = Model(probe.export.onnx, probe.spec({spec.name: OutputSource(tensor=found.tensor)}), [spec])
    gaps = np.ma.masked_invalid(spec.task.part_losses(model(values)[spec.name], truth))
    errors = np.ma.filled(gaps.mean(axis=0), 0).tolist()
    if len(found.label) == 1 or len(found.label) != spec.width:
        return [replace(found, error=sum(errors) / len(errors))]
    return [
        replace(found, name=_bare(label), label=(label,), tensor_columns=(column,), error=errors[column])
        for column, label in enumerate(found.label)
    ]


def _with_classes(probe: Probe, found: FoundOutput, truth: Array) -> FoundOutput:
    returned = probe.returned[found.tensor]
    numbered = found.task.spatial and (returned.values % 1 == 0).all()
    found = replace(
        found, logits=not numbered and not are_probabilities(returned.values, found.task.exclusive)
    )
    if not found.task.exclusive or truth[0].size > 1:
        return found
    width, seen = max(2, returned.values.shape[1]), _distinct(truth)
    classes = returned.keys or probe.own_classes(width) or tuple(map(str, range(width)))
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
