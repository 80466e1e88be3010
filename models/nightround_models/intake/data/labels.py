"""A data file's true outcomes."""

from collections.abc import Sequence

import numpy as np

from nightround.bundle.specs import Columns, OutputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Array
from nightround.tables import fold, is_missing
from nightround.tasks import LabelError
from nightround_models.intake.data.files import DataFile, listed

NO_LABEL = "is not a label. Give every record its true outcome, or remove those that have none."


def usual_labels(output: str, alone: bool) -> list[str]:
    return ["y"] * alone + [f"y_{output}", output] + ["y_true"] * alone


def all_labels(
    file: DataFile, outputs: Sequence[OutputSpec], columns: Columns, required: bool
) -> dict[str, Array]:
    labels = {}
    for output in outputs:
        if names := _label_names(file, output, columns, alone=len(outputs) == 1):
            labels[output.name] = _read_labels(file, names, output)
        elif required:
            raise no_labels(
                file, columns.labels.get(output.name) or usual_labels(output.name, len(outputs) == 1)[:1]
            )
        else:
            return {}
    return labels


def no_labels(file: DataFile, wanted: Sequence[str]) -> NightroundError:
    return NightroundError(
        f"{file.source} has no {file.noun} {listed(name for name in wanted if not file.has(name))} with the "
        f"true outcomes. Add it, or give its name as `label` in the recipe. It has: {listed(file.names)}."
    )


def _label_names(file: DataFile, output: OutputSpec, columns: Columns, alone: bool) -> Sequence[str]:
    """Where the file has this output's labels, if it has."""
    choices = [columns.labels.get(output.name, ()), *((name,) for name in usual_labels(output.name, alone))]
    if not output.task.exclusive:
        choices.append(output.classes)
    taken = set(map(fold, (*columns.inputs, *columns.answers.get(output.name, ()))))
    usable = (names for names in choices if names and taken.isdisjoint(map(fold, names)))
    return next((names for names in usable if all(map(file.has, names))), ())


def _read_labels(file: DataFile, names: Sequence[str], output: OutputSpec) -> Array:
    task = output.task
    by_class = task.class_indices(names) if len(names) > 1 else {}
    if in_our_order := len(set(by_class.values())) == len(names) == task.parts:
        names = sorted(names, key=by_class.__getitem__)
    if len(names) > 1:
        given = file.block(names)
    elif task.exclusive and file.array(names[0]).size == len(file.array(names[0])):
        given = file.identifiers(names[0])
    else:
        given = file.numbers(names[0])
    if output.certified_order and not in_our_order and given[0].size == output.width:
        given = given.reshape(len(given), -1)[:, output.certified_order]  # one-hot, in the model's order
    try:
        return task.parse_labels(given)
    except LabelError as error:
        raise _explained(error, file, names, given, output) from None


def _explained(
    error: LabelError, file: DataFile, names: Sequence[str], given: Array, output: OutputSpec
) -> NightroundError:
    task = output.task
    if error.row is None:
        return NightroundError(
            f"{file.source}: {listed(names)} has the shape {list(given.shape[1:])} for each record, but the "
            f"model's output calls for {task.label_form}. Check `task` and `label` in the recipe, or pick "
            "the output's columns with `tensor_columns`."
        )
    values = np.ravel(given[error.row])
    if is_missing(str(values[error.column])):
        problem = NO_LABEL
    elif not task.exclusive:
        problem = f"does not fit. Each record needs {task.label_form}."
    elif len(values) > 1:
        problem = "belongs to a row that does not mark one class. Correct it, or check `task`."
    else:
        problem = (
            f"is not one of the classes {listed(output.classes)}. Correct it, or list the file's names as "
            "`classes` in the recipe, in the order of the model's columns."
        )
    return file.error(error.row, names[min(error.column, len(names) - 1)], problem)
