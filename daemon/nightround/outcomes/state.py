"""All that is stored of late outcomes. `audit` shows the descriptions to the privacy officer."""

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PrivateAttr

from nightround.stats.revision import Posterior
from nightround.stored import Stored


class Recalibration(Stored):
    """Learnt from each batch's noisy sums, and rounded."""

    weights: list[float] = Field(description="How likely it is that calibration last held, or jumped.")
    means: list[list[float]] = Field(description="In each case, the best estimate of the calibration line.")
    roots: list[list[list[float]]] = Field(description="In each case, how uncertain that line is.")
    certified_loss: float = Field(description="The certified probabilities' log loss, with noise, added up.")
    locked_loss: float = Field(description="The same, had they been recalibrated once at the maker's.")
    revised_loss: float = Field(description="The same, had they been recalibrated after every batch.")

    def posterior(self) -> Posterior:
        roots = np.array(self.roots)
        return Posterior(np.array(self.weights) / sum(self.weights), np.array(self.means), roots @ roots.mT)


class OutcomeTally(Stored):
    """Of everyone, or of one subgroup. It grows only by a pool's worth of sessions or more at a time."""

    sessions: NonNegativeInt = Field(0, description="How many sessions' outcomes have arrived.")
    batches: NonNegativeInt = Field(0, description="In how many batches they came.")
    error: NonNegativeFloat = Field(0, description="The model's errors on them, added up.")
    recent_error: NonNegativeFloat = Field(0, description="Its average error on about the last hundred.")
    metrics: list[list[float]] = Field(
        [], description="For each other tolerance, its sums, such as missed and all positives, with noise."
    )
    recent_metrics: list[list[float]] = Field([], description="Their averages on about the last hundred.")
    recalibration: Recalibration | None = Field(None, description="Kept for a model of two classes.")


class OutcomeState(Stored):
    cohorts: list[OutcomeTally] = Field(description="Everyone, then each subgroup in the bundle's order.")
    wealth: list[list[float]] = Field(
        description="The calibration alarm's running evidence, from the noisy sums."
    )
    raised_at: int | None = Field(None, description="How many outcomes had arrived when it was raised.")
    _exact_wealth: list[list[float]] | None = PrivateAttr(None)
    """The same evidence without noise, which finds a fault sooner. It stays in RAM."""

    @property
    def raised(self) -> bool:
        return self.raised_at is not None
