"""What late outcomes have shown, as a summary holds it. Importing this loads no numpy."""

from pydantic import Field

from nightround.stored import Part


class ObservedMetric(Part):
    index: int = Field(description="Its place among the bundle's metrics.")
    kind: str = Field(description="The metric, such as sensitivity.")
    label: str | None = Field(None, description="The one label or structure that it concerns, if any.")
    value: float = Field(description="Its observed value.")


class Observed(Part):
    """Only a model of two classes has a calibration line. Losses are in nats a session."""

    outcomes: int = Field(description="How many sessions' outcomes have arrived.")
    observed_error: float = Field(description="The model's error on about the last hundred of them.")
    metrics: list[ObservedMetric] = Field([], description="The other metrics, on the same outcomes.")
    slope: float | None = Field(None, description="The calibration slope; 1 is ideal.")
    intercept: float | None = Field(None, description="The calibration intercept; 0 is ideal.")
    slope_standard_error: float | None = Field(None, description="How uncertain the slope is.")
    intercept_standard_error: float | None = Field(None, description="How uncertain the intercept is.")
    certified_log_loss: float | None = Field(None, description="The certified probabilities' mean log loss.")
    revised_log_loss: float | None = Field(None, description="The same, had they been recalibrated.")
    regret: float | None = Field(None, description="What recalibrating would have cost; negative is a gain.")
    regret_bound: float | None = Field(None, description="The most that theory lets it cost.")


class Calibration(Observed):
    measure: int = Field(description="The output's error, by its place among the bundle's metrics.")
    output: str | None = Field(None, description="The output's name, where the model has several.")
    unit: str | None = Field(description="The target's unit, or None for a rate.")
    groups: dict[str, Observed] = Field({}, description="The same for each subgroup, highest error first.")
