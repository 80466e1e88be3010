"""What the reference looks like, and hence the limit that each alarm tests against."""

from dataclasses import dataclass, field

import numpy as np

from nightround.stats.arrays import Floats
from nightround.stats.scores import Scores
from nightround.stats.variation import Variation

UNFAMILIAR_SHARE = 0.01  # of the reference, by definition


@dataclass(frozen=True)
class Baseline:
    """Of everyone, or of one subgroup. The arrays per metric and per output follow the manifest.

    The device cannot tell when one subject comes several times in a row. Where the reference has several
    sessions to a subject, each session's evidence is therefore divided by the reference's design effect.
    """

    decoys: Scores
    """Typical sessions, in no order. They are synthetic, and have no `channel_stats`."""
    subjects: int
    risk: Floats
    """Per metric, the estimate on the reference."""
    harm_above: Floats
    harm_floor: Floats
    harm_allowance: Floats
    harm_design_effect: Floats
    divergence: Floats
    divergence_bound: Floats
    """The most that the reference's true divergence may be. It is a ratio, so bounded on the log scale."""
    divergence_design_effect: Floats
    disagreement: Floats
    unfamiliar: float
    unfamiliar_limit: float
    channel_mean: Floats
    channel_scale: Floats
    channel_design_effect: float
    variation: Variation
    metric_fields: Floats = field(default_factory=lambda: np.empty(0))
    """Their means."""
