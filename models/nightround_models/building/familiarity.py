"""Judges the reference by the novelty score as the device will judge strangers, and sets its limits."""

from dataclasses import dataclass, replace

import numpy as np

from nightround.bundle.channels import channel_statistics, input_of_channel
from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.stats.arrays import Bools, Floats
from nightround.stats.baseline import UNFAMILIAR_SHARE
from nightround.stats.novelty import MISSING, EmbeddingNovelty, Novelty, most_extreme
from nightround_models.building.novelty import fit_novelty, whitening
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
    def fit(
        cls,
        specs: tuple[InputSpec, ...],
        reference: Dataset,
        train: Dataset | None,
        embedding: Floats | None = None,
    ) -> "Familiarity":
        """`embedding` is a verifier's, of the reference."""
        measured = channel_statistics(reference.inputs, specs)
        known = channel_statistics(train.inputs, specs) if train else measured
        folds = number_in_order(reference.subject) % FOLDS == np.arange(FOLDS)[:, np.newaxis]
        novelty = fit_novelty(known)
        channel_stats = novelty.standardise(measured)
        distances = novelty.distance(channel_stats)
        typical = np.median(distances)
        for held in [] if train else folds:
            others = fit_novelty(measured[~held])
            channel_stats[held] = others.standardise(measured[held])
            scale = others.typical_distance / novelty.typical_distance
            distances[held] = scale * others.distance(channel_stats[held])

        # Weighted so that the two parts of the score find as many of the reference unfamiliar.
        extremes = most_extreme(channel_stats)
        weight = _limit(distances) / max(_limit(extremes), 1)
        novelty = replace(novelty, extreme_weight=weight)
        if embedding is not None and embedding.size:
            novelty = replace(novelty, embedding=_embedding_novelty(embedding, folds))

        gaps = (measured[:, MISSING] > 0).any(axis=0) | (known[:, MISSING] > 0).any(axis=0)
        # A table's columns are different things. Where one keypoint of a pose can be hidden, so can any.
        owner = input_of_channel(specs)
        return cls(
            specs,
            novelty,
            may_be_missing=gaps | (~novelty.single & np.isin(owner, owner[gaps])),
            reference_stats=channel_stats,
            reference_scores=np.maximum(distances, weight * extremes),
            optimism=float(np.median(distances) / typical) if typical else 1.0,
        )

    @property
    def unfamiliar_above(self) -> float:
        return _limit(self.reference_scores)

    def assess(self, inputs: Inputs) -> tuple[Floats, Floats]:
        """The standardised channel statistics and the score, for the reference and altered copies of it."""
        channel_stats = self.novelty.standardise(channel_statistics(inputs, self.specs))
        return channel_stats, self.optimism * self.novelty.score(channel_stats)

    def score(self, inputs: Inputs) -> Floats:
        return self.assess(inputs)[1]


def _embedding_novelty(embedding: Floats, folds: Bools) -> EmbeddingNovelty:
    def fitted(known: Floats) -> EmbeddingNovelty:
        mean, deviation = known.mean(axis=0), known.std(axis=0)
        deviation += 0.1 * deviation.mean() or 1  # a unit that seldom fires must not drown the others
        return EmbeddingNovelty(
            mean, whitening((known - mean) / deviation) / deviation[:, np.newaxis], np.inf
        )

    strangers = np.concatenate([fitted(embedding[~held]).distance(embedding[held]) for held in folds])
    return replace(fitted(embedding), limit=_limit(strangers))


def _limit(scores: Floats) -> float:
    return float(np.quantile(scores, 1 - UNFAMILIAR_SHARE, method="higher"))
