"""A data file in memory."""

from dataclasses import dataclass, field

import numpy as np

from nightround.bundle import records
from nightround.stats.arrays import Array, Ints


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
    """By output name, in the forms of `nightround.stats.tasks`. Empty where the file has no labels."""
    site: Array | None = None
    group: Array | None = None

    def __len__(self) -> int:
        return len(self.session)

    @property
    def sessions(self) -> int:
        return int(self.session.max()) + 1

    def __getitem__(self, rows: Array) -> "Dataset":
        return Dataset(
            inputs=records.take(self.inputs, rows),
            session=number_in_order(self.session[rows]),
            subject=self.subject[rows],
            labels=records.take(self.labels, rows),
            site=None if self.site is None else self.site[rows],
            group=None if self.group is None else self.group[rows],
        )


def number_in_order(identifiers: Array) -> Ints:
    """Replace each identifier by its rank in order of first appearance."""
    _, first_row, index = np.unique(identifiers, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first_row))[index])
