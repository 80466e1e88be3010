"""Labelled data and a bundle's models: what every shift is tried on."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nightround.bundle.load import Bundle
from nightround.bundle.outputs import well_formed
from nightround.bundle.records import Inputs
from nightround.scoring.scored import Scored
from nightround.scoring.scorer import Scorer
from nightround.stats.arrays import Floats, Ints
from nightround_models.building.metrics import true_rate
from nightround_models.dataset import Dataset
from nightround_models.replay import Replayed, replay_scored, session_groups
from nightround_models.stressing.shift import UNCHANGED, Shift


class Bench:
    """The models score each session once for a shift. Streams are then drawn from those scores."""

    def __init__(self, scorer: Scorer, data: Dataset, seed: int = 0) -> None:
        self.scorer, self.data, self.seed = scorer, data, seed
        self.bundle: Bundle = scorer.bundle
        self.manifest = scorer.bundle.manifest
        self.first_rows: Ints = np.unique(data.session, return_index=True)[1]

    def answers(self, inputs: Inputs) -> dict[str, Floats] | None:
        """The certified model's, or None if it fails on any record."""
        try:
            answers = self.scorer.ensemble.certified(inputs)
        except Exception:  # onnxruntime's errors share no narrower base
            return None
        usable = all(well_formed(answers[output.name], output).all() for output in self.manifest.outputs)
        return answers if usable else None

    def true_rates(self, answers: dict[str, Floats], shift: Shift = UNCHANGED) -> list[float]:
        """For each of the manifest's measures."""
        data = replace(self.data, labels=shift.labels or self.data.labels)
        outputs = {output.name: output for output in self.manifest.outputs}
        return [
            true_rate(measure.kind, outputs[measure.output], answers[measure.output], data, shift.weights)
            for measure in self.manifest.metrics
        ]

    def score(self, inputs: Inputs) -> Scored:
        return self.scorer.score(
            inputs, self.data.session, *session_groups(self.scorer, self.data, self.first_rows)
        )

    @cached_property
    def unaltered(self) -> tuple[dict[str, Floats] | None, Scored]:
        return self.answers(self.data.inputs), self.score(self.data.inputs)

    def replay(self, scored: Scored, stream: Ints) -> Replayed:
        """`stream` lists sessions, in order and with repeats."""
        rows = (np.cumsum(scored.verified) - 1)[stream[scored.verified[stream]]]
        scores = scored.scores[rows] if scored.scores and len(rows) else None
        drawn = Scored(scored.fate[stream], scored.faulty_channel[stream], scored.group[stream], scores)
        return replay_scored(self.bundle, drawn)
