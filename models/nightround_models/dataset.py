"""A data file in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from nightround.bundle import records
from nightround.stats.arrays import Array, Floats, Ints


@dataclass(frozen=True)
class Dataset:
    """Every array has a row per record."""

    inputs: dict[str, Array]
    """By the certified model's input names; see `nightround.bundle.records.Inputs`."""
    session: Ints
    """Numbered from 0 in order of first appearance."""
    subject: Array
    """The file's own identifiers, or the session's number where it has none."""
    labels: dict[str, Array] = field(default_factory=dict)
    """By output name, in the forms of `nightround.tasks`. Empty where the file has no labels."""
    site: Array | None = None
    group: Array | None = None
    answers: dict[str, Floats] = field(default_factory=dict)
    """The certified model's predictions for these very inputs, by output name. Empty where not known."""

    def __len__(self) -> int:
        return len(self.session)

    @property
    def sessions(self) -> int:
        return int(self.session.max()) + 1

    def __getitem__(self, rows: Array | slice) -> "Dataset":
        return Dataset(
            inputs=records.take(self.inputs, rows),
            session=number_in_order(self.session[rows]),
            subject=self.subject[rows],
            labels=records.take(self.labels, rows),
            site=None if self.site is None else self.site[rows],
            group=None if self.group is None else self.group[rows],
            answers=records.take(self.answers, rows),
        )

    @classmethod
    def join(cls, parts: Sequence["Dataset"], session: Ints) -> "Dataset":
        """End to end. A session may span parts, so `session` identifies each record's anew."""
        first = parts[0]

        def by_name(columns: list[dict[str, Array]]) -> dict[str, Array]:
            return {name: _joined([each[name] for each in columns]) for name in columns[0]}

        return cls(
            inputs=by_name([part.inputs for part in parts]),
            session=number_in_order(session),
            subject=_joined([part.subject for part in parts]),
            labels=by_name([part.labels for part in parts]),
            site=None if first.site is None else _joined([np.asarray(part.site) for part in parts]),
            group=None if first.group is None else _joined([np.asarray(part.group) for part in parts]),
            answers=by_name([part.answers for part in parts]),
        )


def number_in_order(identifiers: Array) -> Ints:
    """Replace each identifier by its rank in order of first appearance."""
    _, first_row, index = np.unique(identifiers, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first_row))[index])


def _joined(columns: list[Array]) -> Array:
    if len({column.shape[1:] for column in columns}) > 1:
        return records.stack([record for column in columns for record in column])
    return columns[0] if len(columns) == 1 else np.concatenate(columns)
