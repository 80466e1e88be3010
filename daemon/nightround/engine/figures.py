"""The metrics as a summary shows them: estimated from pools, and observed in late outcomes."""

from pydantic import Field

from nightround.stored import Named, Part
from nightround.vocabulary import MeasureKind


class Estimate(Part):
    """One tolerance of the risk file, and the recent sessions beside it."""

    index: int = Field(description="Its place among the bundle's measures.")
    output: str = Field(description="The model output that it concerns.")
    kind: MeasureKind = Field(description="Error, sensitivity or specificity.")
    unit: str | None = Field(description="The target's unit, or None for a rate.")
    reference: float = Field(description="Its value on the maker's reference data.")
    limit: float = Field(description="The most that the risk file allows.")
    value: float = Field(description="Its estimate over the recent full pools.")
    low: float = Field(description="The lower end of the estimate's 90% interval.")
    high: float = Field(description="The upper end of that interval.")
    group: Named | None = Field(None, description="The subgroup that it concerns, if not everyone.")

    @property
    def rise(self) -> float:
        """In tolerances above the reference."""
        return (self.value - self.reference) / (self.limit - self.reference)


class Observed(Part):
    """What late outcomes have shown. Only a model of two classes has more than the observed error."""

    outcomes: int = Field(description="How many sessions' outcomes have arrived.")
    observed_error: float = Field(description="The model's error on about the last hundred of them.")
    slope: float | None = Field(None, description="The calibration slope; 1 is ideal.")
    intercept: float | None = Field(None, description="The calibration intercept; 0 is ideal.")
    slope_standard_error: float | None = Field(None, description="How uncertain the slope is.")
    intercept_standard_error: float | None = Field(None, description="How uncertain the intercept is.")
    certified_log_loss: float | None = Field(None, description="The certified probabilities' mean log loss.")
    revised_log_loss: float | None = Field(None, description="The same, had they been recalibrated.")
    regret: float | None = Field(None, description="What recalibrating would have cost; negative is a gain.")
    regret_bound: float | None = Field(None, description="The most that theory lets it cost.")


class Calibration(Observed):
    measure: int = Field(description="The output's error, by its place among the bundle's measures.")
    output: str | None = Field(None, description="The output's name, where the model has several.")
    unit: str | None = Field(description="The target's unit, or None for a rate.")
    groups: dict[str, Observed] = Field({}, description="The same for each subgroup, highest error first.")
