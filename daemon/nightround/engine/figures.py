"""A metric's estimate, as a summary shows it."""

from collections.abc import Iterable

from pydantic import Field

from nightround.metrics import METRICS, Metric
from nightround.stored import Named, Part


class Estimate(Part):
    """One tolerance of the risk file, and the recent sessions beside it."""

    index: int = Field(description="Its place among the bundle's metrics.")
    output: str = Field(description="The model output that it concerns.")
    kind: str = Field(description="The metric, such as error or sensitivity.")
    label: str | None = Field(None, description="The one label or structure that it concerns, if any.")
    unit: str | None = Field(description="The target's unit, or None for a rate.")
    reference: float = Field(description="Its value on the maker's reference data.")
    limit: float = Field(description="The worst that the risk file allows.")
    value: float = Field(description="Its estimate over the recent sealed pools.")
    low: float = Field(description="The lower end of the estimate's 90% interval.")
    high: float = Field(description="The upper end of that interval.")
    group: Named | None = Field(None, description="The subgroup that it concerns, if not everyone.")

    @property
    def metric(self) -> type[Metric]:
        return METRICS[self.kind]

    @property
    def rise(self) -> float:
        """How much worse than the reference it is, in tolerances."""
        return (self.value - self.reference) / (self.limit - self.reference)

    @property
    def past_limit(self) -> bool:
        """A few positive cases make a sensitivity swing widely, so its interval must also show a loss."""
        best = self.high if self.metric.higher_is_better else self.low
        is_worse = (best - self.reference) / (self.limit - self.reference) > 0
        return self.rise > 1 and (self.metric.counts_everyone or is_worse)

    def as_shortfall(self) -> "Estimate":
        """With higher as worse in every figure: missed positives in place of sensitivity."""
        turned = {name: self.metric.value(getattr(self, name)) for name in ("reference", "limit", "value")}
        low, high = sorted(map(self.metric.value, (self.low, self.high)))
        return self.model_copy(update={**turned, "low": low, "high": high})


def first_error(estimates: Iterable[Estimate]) -> Estimate:
    """The first output's error, which `estimated_error` always means."""
    return min(estimates, key=lambda estimate: estimate.index)
