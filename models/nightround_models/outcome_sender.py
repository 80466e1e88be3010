"""Plays the application's part in a replay: sends a file's labels as late outcomes."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from nightround.bundle import records
from nightround.outcomes.pairs import OutcomePairs
from nightround.scoring.scorer import Scorer
from nightround.stats.arrays import Ints
from nightround_models.dataset import Dataset


class OutcomeSender:
    """Each subgroup waits for a pool of its own, since a batch with fewer of it cannot recalibrate it."""

    def __init__(self, scorer: Scorer, data: Dataset, starts: Ints, group: Ints) -> None:
        """`data` is ordered by session. `starts` has each session's first row, and then the end."""
        self._scorer, self._data, self._starts, self._group = scorer, data, starts, group
        self._manifest = scorer.bundle.manifest
        self._waiting: dict[int, list[int]] = defaultdict(list)

    def batches(self, sessions: Ints, final: bool) -> Iterator[OutcomePairs]:
        """What can be sent now that these sessions' outcomes are known."""
        for session, group in zip(sessions.tolist(), self._group[sessions].tolist(), strict=True):
            self._waiting[group].append(session)
            if len(self._waiting[group]) == self._manifest.pool:
                yield from self._pairs(self._waiting.pop(group))
        if final and sum(map(len, self._waiting.values())) >= self._manifest.pool:
            yield from self._pairs([session for group in self._waiting.values() for session in group])

    def _pairs(self, sessions: list[int]) -> Iterator[OutcomePairs]:
        rows = np.concatenate([np.arange(*self._starts[session : session + 2]) for session in sessions])
        predictions = self._scorer.ensemble.certified(records.take(self._data.inputs, rows))
        session = self._data.session[rows]
        for index, output in enumerate(self._manifest.outputs):
            labels = self._data.labels[output.name][rows]
            yield OutcomePairs(index, predictions[output.name], labels, self._group[session], session)
