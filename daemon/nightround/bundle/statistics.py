"""What `build` learns from the maker's data, as stored in the bundle."""

from dataclasses import dataclass, field

from nightround.bundle.answer_shares import AnswerShares
from nightround.bundle.outcome_baseline import OutcomeBaseline
from nightround.estimator import ErrorModel
from nightround.stats.arrays import Array, Bools, Floats, Ints
from nightround.stats.baseline import Baseline
from nightround.stats.novelty import Novelty
from nightround.stats.projection import Projection
from nightround.stats.sudo import Exceedance, RowProbes


@dataclass(frozen=True)
class SudoScale:
    projection: Projection
    probes: RowProbes
    exceedance: Exceedance | None
    """Turns a regression into two classes."""

    def probabilities(self, predictions: Floats) -> Floats:
        return self.exceedance.probabilities(predictions) if self.exceedance else predictions


@dataclass(frozen=True)
class Scales:
    """All that is needed to score a record. Lists follow the manifest's outputs."""

    novelty: Novelty
    unfamiliar_above: float
    may_be_missing: Bools
    """Per channel."""
    error_models: list[ErrorModel]
    mismatch_margins: Floats
    sudo: SudoScale | None
    answer_shares: AnswerShares | None = None
    calibrations: list[Floats] = field(default_factory=list)
    """Of the verifiers' consensus. A bundle of format 1 has none, and so no `metric_fields`."""


@dataclass(frozen=True)
class Statistics:
    scales: Scales
    baselines: list[Baseline]
    """Everyone, then each subgroup."""
    outcomes: list[OutcomeBaseline]
    """Per output."""


@dataclass(frozen=True)
class LabelledReference:
    """For the `sudo` command: a row per record, for the output that SUDO watches. Not read on the device."""

    features: Floats
    labels: Array
    subject: Ints
    """Numbers that only say which records belong together."""
    certified: Floats
    verifiers: Floats
    """(verifiers, records, width)"""
