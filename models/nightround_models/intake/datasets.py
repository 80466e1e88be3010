"""From a data file to a `Dataset`."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import Columns, OutputSpec
from nightround.stats.arrays import Array, Ints
from nightround.tables import is_missing
from nightround.tasks.names import match_names
from nightround_models.dataset import Dataset, number_in_order
from nightround_models.intake.files import Arrays, DataFile, open_data
from nightround_models.intake.inputs import read_inputs, read_lengths, unpadded
from nightround_models.intake.labels import label_names, no_labels, read_labels

ROUNDED = re.compile(r"\d[.,]\d{1,5}E\+[1-9]\d")  # what Excel makes of twelve digits or more


def read_dataset(
    path: Path | str,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    columns: Columns,
    labelled: bool | None = None,
) -> Dataset:
    """A file for a known model. Labels are required, ignored, or (None) read where the file has them."""
    file = open_data(Path(path), [*columns.inputs, *columns.roles, *inputs[0].channel_names])
    values = read_inputs(file, inputs, columns)
    labels = {} if labelled is False else all_labels(file, outputs, columns, required=bool(labelled))
    return with_identities(file, values, labels, columns)


def read_plain(path: Path | str) -> Dataset:
    """An .npz with no model: the input `x` and the label `y`, as saved. Padding is cut off."""
    file = Arrays(Path(path))
    x, y = file.numbers("x"), file.array("y")
    x = x.reshape(-1, 1) if x.ndim == 1 else x
    if file.has("lengths"):
        x = unpadded(x, _padded_axis(x, read_lengths(file, "lengths", max(x.shape[1:]))), file, "lengths")
    return with_identities(file, {"x": x}, {"y": y}, Columns())


def all_labels(
    file: DataFile, outputs: Sequence[OutputSpec], columns: Columns, required: bool
) -> dict[str, Array]:
    labels = {}
    for output in outputs:
        if names := label_names(file, output, columns, alone=len(outputs) == 1):
            labels[output.name] = read_labels(file, names, output)
        elif required:
            raise no_labels(file, output, columns, alone=len(outputs) == 1)
        else:
            return {}
    return labels


def with_identities(
    file: DataFile, inputs: dict[str, Array], labels: dict[str, Array], columns: Columns
) -> Dataset:
    subject = _filled(file, columns.subject) if file.has(columns.subject) else None
    session: Ints = np.arange(len(next(iter(inputs.values()))))
    if file.has(columns.session):
        session = number_in_order(_filled(file, columns.session))
        if subject is not None:  # visits are often numbered from 1 for each subject
            session = number_in_order(session + len(session) * number_in_order(subject))
    return Dataset(
        inputs=inputs,
        session=session,
        subject=session if subject is None else subject,
        labels=labels,
        site=file.identifiers(columns.site).astype(str) if file.has(columns.site) else None,
        group=_groups(file, columns) if file.has(columns.group) else None,
    )


def _padded_axis(x: Array, lengths: Ints) -> int:
    """The axis along which the shortest record ends in one repeated value; of several, the longest."""
    shortest = x[lengths.argmin()]

    def evidence(axis: int) -> tuple[bool, int]:
        tail = np.moveaxis(shortest, axis, 0)[lengths.min() :]
        return len(np.unique(tail)) == 1, shortest.shape[axis]

    return max((axis for axis, size in enumerate(shortest.shape) if size >= lengths.max()), key=evidence)


def _filled(file: DataFile, name: str) -> Array:
    """Identifiers of subjects or sessions, in which letter case does not count."""
    identifiers = file.identifiers(name)
    if identifiers.dtype.kind != "U":
        return identifiers
    distinct, index = np.unique(identifiers, return_inverse=True)
    if (blank := np.array([is_missing(text) for text in distinct.tolist()])[index]).any():
        raise file.error(int(blank.argmax()), name, "does not say whose record this is. Fill it in.")
    if (rounded := np.array([bool(ROUNDED.fullmatch(text)) for text in distinct.tolist()])[index]).any():
        problem = "was rounded by a spreadsheet, which merges records. Save the column as text."
        raise file.error(int(rounded.argmax()), name, problem)
    return np.array([text.casefold() for text in distinct.tolist()])[index]


def _groups(file: DataFile, columns: Columns) -> Array:
    """Declared groups as the recipe spells them, others as they stand, and empty text for none."""
    distinct, index = np.unique(file.identifiers(columns.group).astype(str), return_inverse=True)
    declared = match_names(distinct.tolist(), columns.groups)
    names = [
        columns.groups[declared[name]] if name in declared else "" if is_missing(name) else name
        for name in distinct.tolist()
    ]
    return np.array(names)[index]
