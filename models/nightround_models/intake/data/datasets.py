"""From a data file to a `Dataset`, whole or a few sessions at a time."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from nightround.bundle.inputs import InputSpec
from nightround.bundle.manifest import Manifest
from nightround.bundle.specs import Columns, OutputSource, OutputSpec
from nightround.stats.arrays import Array, Ints
from nightround.tables import is_missing
from nightround.tasks.names import match_names
from nightround_models.dataset import Dataset, number_in_order
from nightround_models.intake.data.answers import no_answers, read_answers
from nightround_models.intake.data.files import DataFile, is_plain_number
from nightround_models.intake.data.inputs import read_inputs, read_lengths, unpadded
from nightround_models.intake.data.labels import all_labels
from nightround_models.intake.data.opening import Data, open_data, open_parts

ROUNDED = re.compile(r"\d[.,]\d{1,5}E\+[1-9]\d")  # what Excel makes of twelve digits or more


@dataclass(frozen=True)
class DataReader:
    """Reads data for a known model. Labels are required, ignored, or (None) read where there are any."""

    inputs: Sequence[InputSpec]
    outputs: Sequence[OutputSpec]
    columns: Columns
    sources: Mapping[str, OutputSource] = field(default_factory=dict)
    """How the model's answers are decoded. Without these, they are not read."""
    needs_answers: bool = False

    @classmethod
    def of(cls, manifest: Manifest) -> "DataReader":
        return cls(
            manifest.inputs, manifest.outputs, manifest.columns, manifest.certified.outputs, manifest.closed
        )

    @property
    def names(self) -> list[str]:
        return [*self.columns.inputs, *self.columns.roles, *self.inputs[0].channel_names]

    def read(self, data: Data, labelled: bool | None = None) -> Dataset:
        return self.read_file(open_data(data, self.names), labelled)

    def read_file(self, file: DataFile, labelled: bool | None) -> Dataset:
        outputs, columns = self.outputs, self.columns
        values = read_inputs(file, self.inputs, columns)
        labels = {} if labelled is False else all_labels(file, outputs, columns, required=bool(labelled))
        answers = read_answers(file, outputs, self.sources, columns) if self.sources else {}
        if self.needs_answers and not answers:
            raise no_answers(
                file, [name for names in columns.answers.values() for name in names] or ["output"]
            )
        return replace(with_identities(file, values, labels, columns), answers=answers)

    def chunks(self, data: Data, labelled: bool | None = None) -> Iterator[Dataset]:
        """Whole sessions, in the file's order. Memory is bounded if each one's records are together."""
        if not isinstance(data, Path | str):
            yield self.read(data, labelled)
            return
        session = self._sessions(data)
        ends = None if session is None else _ends_of_sessions(session)
        by_record = replace(self, columns=self.columns.model_copy(update={"session": ""}))
        held: list[Dataset] = []
        start = 0
        for file in open_parts(data, self.names):
            part = by_record.read_file(file, labelled)
            stop = file.first_row + len(part)
            if not file.has(self.columns.subject):
                own = np.arange(file.first_row, stop) if session is None else session[file.first_row : stop]
                part = replace(part, subject=own)
            if session is None or ends is None:
                yield part
                continue
            whole = int(ends[np.searchsorted(ends, stop, "right") - 1]) - file.first_row
            if whole > 0:
                yield Dataset.join([*held, part[:whole]], session[start : file.first_row + whole])
                held, start = [], file.first_row + whole
            if whole < len(part):
                held.append(part[max(whole, 0) :])

    def _sessions(self, data: Data) -> Ints | None:
        """Each record's session, from a first pass through the file. None if each record is one."""
        keys = []
        for file in open_parts(data, self.names):
            if not file.has(self.columns.session):
                return None
            key = _hashes(_filled(file, self.columns.session))
            if file.has(self.columns.subject):
                key += _hashes(_filled(file, self.columns.subject)) * np.uint64(0x9E3779B97F4A7C15)
            keys.append(key)
        return number_in_order(np.concatenate(keys))


def read_plain(data: Data) -> Dataset:
    """Arrays with no model: the input `x` and the label `y`, as saved. Padding is cut off."""
    file = open_data(data)
    x, y = file.numbers("x"), file.array("y")
    x = x.reshape(-1, 1) if x.ndim == 1 else x
    if file.has("lengths"):
        x = unpadded(x, _padded_axis(x, read_lengths(file, "lengths", max(x.shape[1:]))), file, "lengths")
    return with_identities(file, {"x": x}, {"y": y}, Columns())


def _hashes(identifiers: Array) -> Array:
    """The same for a number and for its text, since one part of a file may hold only numbers."""
    if identifiers.dtype.kind in "iu":
        return identifiers.astype(np.uint64)
    hashes = [int(text) if is_plain_number(text) else hash(text) for text in identifiers.tolist()]
    return np.array(hashes).astype(np.uint64)


def _ends_of_sessions(session: Ints) -> Ints:
    """Each count of leading records that cuts no session in two, from 0."""
    last_row = np.zeros(session.max() + 1, np.intp)
    np.maximum.at(last_row, session, np.arange(len(session)))
    closed = np.maximum.accumulate(last_row[session]) == np.arange(len(session))
    return np.concatenate([[0], np.flatnonzero(closed) + 1])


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
