"""A data file's true outcomes, in the forms of `nightround.stats.tasks`."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from nightround.bundle.specs import Columns, OutputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Array, Floats, Ints
from nightround.tables import fold, is_missing
from nightround_models.intake.files import Arrays, DataFile, listed

NO_LABEL = "is not a label. Give every record its true outcome, or remove those that have none."


def usual_labels(output: str, alone: bool) -> list[str]:
    return ["y"] * alone + [f"y_{output}", output]


def label_names(file: DataFile, output: OutputSpec, columns: Columns, alone: bool) -> Sequence[str]:
    """Where the file has this output's labels, if it has."""
    choices = [columns.labels.get(output.name, ()), *((name,) for name in usual_labels(output.name, alone))]
    if output.kind != "classification":
        choices.append(output.classes)
    inputs = set(map(fold, columns.inputs))
    usable = (names for names in choices if names and inputs.isdisjoint(map(fold, names)))
    return next((names for names in usable if all(map(file.has, names))), ())


def no_labels(file: DataFile, output: OutputSpec, columns: Columns, alone: bool) -> NightroundError:
    wanted = columns.labels.get(output.name) or usual_labels(output.name, alone)[:1]
    return NightroundError(
        f"{file.source} has no {file.noun} {listed(name for name in wanted if not file.has(name))} with the "
        f"true outcomes. Add it, or give its name as `label` in the recipe. It has: {listed(file.names)}."
    )


def read_labels(file: DataFile, names: Sequence[str], output: OutputSpec) -> Array:
    if output.kind != "classification":
        by_class = sorted(map(fold, names)) == sorted(map(fold, output.classes))
        return _values(file, output.classes if by_class else names, output)
    if len(names) == 1 and not (isinstance(file, Arrays) and file.array(names[0])[0].size > 1):
        return _classes(file, names[0], output)
    one_hot = _values(file, names, output)
    if not (single := one_hot.sum(axis=1) == 1).all():
        problem = 'belongs to a row that does not mark one class. Correct it, or set task = "multilabel".'
        raise file.error(int(single.argmin()), names[0], problem)
    return np.asarray(_columns_of(output, names)[one_hot.argmax(axis=1)])


def _columns_of(output: OutputSpec, names: Sequence[str]) -> Ints:
    """Our column for each column of a one-hot label: by its name, or else in the model's own order."""
    if len(by_name := output.class_indices(names)) == output.width:
        return np.array([by_name[name] for name in names])
    return np.argsort(output.certified_order or range(output.width))


def _values(file: DataFile, names: Sequence[str], output: OutputSpec) -> Floats:
    values = file.block(names).astype(float)
    if values.shape[1] != output.width:
        raise NightroundError(
            f"{file.source}: {listed(names)} gives {values.shape[1]} values for each record, but the model's "
            f"output has {output.width}. Check `task` and `label` in the recipe, or pick the output's "
            "columns with `tensor_columns`."
        )
    usable = np.isfinite(values) if output.kind == "regression" else np.isin(values, (0, 1))
    if not usable.all():
        row, column = np.argwhere(~usable)[0].tolist()
        problem = "is neither 0 nor 1. Correct it." if np.isfinite(values[row, column]) else NO_LABEL
        raise file.error(row, names[min(column, len(names) - 1)], problem)
    return values


def _classes(file: DataFile, name: str, output: OutputSpec) -> Ints:
    distinct, index = np.unique(file.identifiers(name), return_inverse=True)
    labels = [str(label) for label in distinct.tolist()]
    if len(meaning := output.class_indices(labels)) < len(labels):
        labels = list(map(_whole, labels))
        meaning = output.class_indices(labels)
    found = np.array([meaning.get(label, -1) for label in labels])[index]
    if (found < 0).any():
        row = int(found.argmin())
        problem = (
            f"is not one of the classes {listed(output.classes)}. Correct it, or list the file's names as "
            "`classes` in the recipe, in the order of the model's columns."
        )
        raise file.error(row, name, NO_LABEL if is_missing(labels[index[row]]) else problem)
    return np.asarray(found)


def _whole(label: str) -> str:
    """np.savetxt writes the class 1 as 1.000000000000000000e+00."""
    with suppress(ValueError):
        if (number := float(label)).is_integer():
            return str(int(number))
    return label
