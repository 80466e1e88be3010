"""Labelled data and a bundle's models: what every shift is tried on."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from nightround.bundle import records
from nightround.bundle.load import Bundle
from nightround.bundle.records import Inputs
from nightround.scoring.scored import Scored
from nightround.scoring.scorer import Scorer
from nightround.stats.arrays import Bools, Floats, Ints
from nightround.tasks import Task
from nightround_models.building.metrics import true_shortfall
from nightround_models.dataset import Dataset
from nightround_models.replaying import Replayed, replay_scored, session_groups
from nightround_models.stressing.shift import UNCHANGED, DataShift

Predictions: TypeAlias = dict[str, Floats]
"""By output name. A record that the model refuses has NaN."""


class Bench:
    """The models score each session once for a shift. Streams are then drawn from those scores."""

    def __init__(
        self,
        scorer: Scorer,
        data: Dataset,
        model: Callable[[Inputs], Predictions],
        seed: int = 0,
        is_stand_in: bool = False,
    ) -> None:
        self.scorer, self.data, self.seed, self.is_stand_in = scorer, data, seed, is_stand_in
        self.bundle: Bundle = scorer.bundle
        self.manifest = scorer.bundle.manifest
        self.first_rows: Ints = np.unique(data.session, return_index=True)[1]
        self._model = model
        self._tasks = {output.name: output.task for output in self.manifest.outputs}

    def predict(self, inputs: Inputs) -> Predictions:
        """For any records. Those that make the model fail are found by halving."""
        try:
            return self._model(inputs)
        except Exception:  # onnxruntime's errors share no narrower base, and a user's function may raise any
            if (count := records.count(inputs)) == 1:
                return {name: np.full((1, task.width), np.nan) for name, task in self._tasks.items()}
        halves = [
            self.predict(records.take(inputs, rows)) for rows in (slice(count // 2), slice(count // 2, None))
        ]
        return {name: np.concatenate([half[name] for half in halves]) for name in self._tasks}

    def answer(self, altered: Inputs) -> Predictions:
        """For an altered copy of the data."""
        found = self.predict(altered)
        if not self.is_stand_in:
            return found
        return {
            name: _anchored(task, found[name], self._imitated[name], self.data.answers[name])
            for name, task in self._tasks.items()
        }

    def answered(self, answers: Predictions) -> Bools:
        """Per session, whether the model gave a usable answer for each of its records."""
        usable = np.all([task.well_formed(answers[name]) for name, task in self._tasks.items()], axis=0)
        return np.asarray(np.bincount(self.data.session, ~usable) == 0)

    def true_shortfalls(self, answers: Predictions, shift: DataShift = UNCHANGED) -> list[float]:
        """For each of the manifest's metrics, over the sessions that were answered."""
        data = replace(self.data, labels=shift.relabel(self.data.labels))
        mix = self.answered(answers) * (1.0 if shift.weights is None else shift.weights)
        outputs = {output.name: output for output in self.manifest.outputs}
        return [
            true_shortfall(
                metric,
                outputs[metric.output],
                np.nan_to_num(answers[metric.output], posinf=0, neginf=0),
                data,
                mix,
            )
            for metric in self.manifest.metrics
        ]

    def score(self, inputs: Inputs, answers: Predictions) -> Scored:
        group, fate = session_groups(self.scorer, self.data, self.first_rows)
        return self.scorer.score(
            inputs, self.data.session, group, fate, [answers[name] for name in self._tasks]
        )

    @cached_property
    def unaltered(self) -> tuple[Predictions, Scored]:
        answers = self.data.answers or self.predict(self.data.inputs)
        return answers, self.score(self.data.inputs, answers)

    def replay(self, scored: Scored, stream: Ints) -> Replayed:
        """`stream` lists sessions, in order and with repeats."""
        rows = (np.cumsum(scored.verified) - 1)[stream[scored.verified[stream]]]
        scores = scored.scores[rows] if scored.scores and len(rows) else None
        drawn = Scored(scored.fate[stream], scored.faulty_channel[stream], scored.group[stream], scores)
        return replay_scored(self.bundle, drawn)

    @cached_property
    def _imitated(self) -> Predictions:
        return self.predict(self.data.inputs)


def _anchored(task: Task, altered: Floats, clean: Floats, recorded: Floats) -> Floats:
    """The recorded answers, moved as a stand-in's moved, so that its own faults do not count as harm."""
    if not task.probabilities:
        return altered + recorded - clean
    # Where the stand-in has changed its mind, what the model said of the clean input no longer matters.
    kept = np.maximum(1 - 2 * np.abs(altered - clean).max(axis=1, keepdims=True), 0)
    moved = (altered + kept * (recorded - clean)).clip(0, 1)
    return np.asarray(moved / moved.sum(axis=1, keepdims=True) if task.exclusive else moved)
