"""Plays the application's part in a replay: sends the data's labels as late outcomes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nightround.bundle.manifest import Manifest
from nightround.outcomes.pairs import OutcomePairs
from nightround.stats.arrays import Array, Floats, Ints
from nightround_models.dataset import Dataset


class _Outcome(NamedTuple):
    """Of one session. Lists follow the manifest's outputs."""

    group: int
    predictions: list[Floats]
    labels: list[Array]


class OutcomeQueue:
    """Each subgroup waits for a pool of its own, since a batch with fewer of it cannot recalibrate it."""

    def __init__(self, manifest: Manifest) -> None:
        self._names, self._pool = [output.name for output in manifest.outputs], manifest.pool
        self._waiting: dict[int, list[_Outcome]] = defaultdict(list)

    def add(self, data: Dataset, groups: Ints) -> Iterator[OutcomePairs]:
        """What can be sent now. `data` has answers and labels, in order of session."""
        starts = np.searchsorted(data.session, np.arange(len(groups) + 1))
        for group, rows in zip(groups.tolist(), map(slice, starts, starts[1:]), strict=True):
            predictions, labels = (
                [each[name][rows] for name in self._names] for each in (data.answers, data.labels)
            )
            self._waiting[group].append(_Outcome(group, predictions, labels))
            if len(self._waiting[group]) == self._pool:
                yield from self._pairs(self._waiting.pop(group))

    def rest(self) -> Iterator[OutcomePairs]:
        if len(outcomes := [each for group in self._waiting.values() for each in group]) >= self._pool:
            yield from self._pairs(outcomes)

    def _pairs(self, outcomes: list[_Outcome]) -> Iterator[OutcomePairs]:
        session = np.repeat(np.arange(len(outcomes)), [len(each.labels[0]) for each in outcomes])
        group = np.array([each.group for each in outcomes])[session]
        for index in range(len(self._names)):
            predictions = np.concatenate([each.predictions[index] for each in outcomes])
            labels = np.concatenate([each.labels[index] for each in outcomes])
            yield OutcomePairs(index, predictions, labels, group, session)
