"""Where things stand in the report's plots. The template draws them."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from nightround.bundle.manifest import Manifest
from nightround_models.stressing.runs import MetricFigures


@dataclass(frozen=True)
class Axis:
    least: float
    most: float
    squeeze: Callable[[float], float]
    ticks: tuple[float, ...]

    def __call__(self, value: float, start: float, end: float) -> float:
        """Values beyond the axis stand at its end."""
        low, high = self.squeeze(self.least), self.squeeze(self.most)
        share = (self.squeeze(min(max(value, self.least), self.most)) - low) / (high - low)
        return round(start + share * (end - start), 1)


# Nearly even around the tolerance, where the verdict turns, and logarithmic far beyond it.
RISE = Axis(-2, 20, math.asinh, (-1, 0, 1, 2, 5, 10, 20))


def delay_axis(pool: int, longest: int) -> Axis:
    ticks = [step * 10**power for power in range(1, 6) for step in (1, 3)]
    return Axis(pool * 0.8, longest, math.log, tuple(tick for tick in ticks if pool * 0.8 <= tick <= longest))


def rise_of(manifest: Manifest, figures: MetricFigures, value: float) -> float:
    metric = manifest.metrics[figures.measure]
    return (metric.metric.value(value) - metric.reference) / metric.tolerance
