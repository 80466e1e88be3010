"""Fits the novelty score, and judges the reference by it as the device will judge strangers."""

from dataclasses import dataclass

import numpy as np

from nightround.bundle.channels import channel_statistics, input_of_channel
from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.stats.arrays import Bools, Floats
from nightround.stats.baseline import UNFAMILIAR_SHARE
from nightround.stats.novelty import MISSING, Novelty
from nightround_models.dataset import Dataset, number_in_order

FOLDS = 5


@dataclass(frozen=True)
class Familiarity:
    specs: tuple[InputSpec, ...]
    novelty: Novelty
    may_be_missing: Bools
    reference_stats: Floats
    reference_scores: Floats
    """Each by a fit that never saw the record's subject."""
    optimism: float
    """How much higher the scores of strangers run than those of the reference under `novelty`."""

    @classmethod
    def fit(cls, specs: tuple[InputSpec, ...], reference: Dataset, train: Dataset | None) -> "Familiarity":
        measured = channel_statistics(reference.inputs, specs)
        known = channel_statistics(train.inputs, specs) if train else measured
        novelty = Novelty.fit(known)
        channel_stats = novelty.standardise(measured)
        scores = novelty.score(channel_stats)
        typical = np.median(scores)
        if not train:
            for held in number_in_order(reference.subject) % FOLDS == np.arange(FOLDS)[:, np.newaxis]:
                others = Novelty.fit(measured[~held])
                channel_stats[held] = others.standardise(measured[held])
                scores[held] = (
                    others.score(channel_stats[held]) * others.typical_distance / novelty.typical_distance
                )

        gaps = (measured[:, MISSING] > 0).any(axis=0) | (known[:, MISSING] > 0).any(axis=0)
        # A table's columns are different things. Where one keypoint of a pose can be hidden, so can any.
        owner = input_of_channel(specs)
        may_be_missing = gaps | (~novelty.single & np.isin(owner, owner[gaps]))
        return cls(
            specs,
            novelty,
            may_be_missing,
            channel_stats,
            scores,
            float(np.median(scores) / typical) if typical else 1.0,
        )

    @property
    def unfamiliar_above(self) -> float:
        return float(np.quantile(self.reference_scores, 1 - UNFAMILIAR_SHARE, method="higher"))

    def score(self, inputs: Inputs) -> Floats:
        """For the reference and for altered copies of it."""
        return self.optimism * self.novelty.score(
            self.novelty.standardise(channel_statistics(inputs, self.specs))
        )
