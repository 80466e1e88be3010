"""Features for SUDO's probes: standardised, and projected where there are many."""

from dataclasses import dataclass

import numpy as np

from nightround.stats.arrays import Floats

FEATURE_LIMIT = 8.0  # standard deviations; one wild sensor must not swamp the others


@dataclass(frozen=True)
class Projection:
    mean: Floats
    deviation: Floats
    axes: Floats | None
    """Principal axes, (values, features). None keeps every value."""

    @classmethod
    def fit(cls, values: Floats, features: int | None) -> "Projection":
        known = np.ma.masked_invalid(values)
        deviation = known.std(axis=0).filled(0)
        scaling = cls(known.mean(axis=0).filled(0), np.where(deviation > 0, deviation, 1), None)
        if features is None:
            return scaling
        axes = np.linalg.svd(scaling(values), full_matrices=False).Vh[:features].T
        return cls(scaling.mean, scaling.deviation, axes.astype(np.float32))

    def __call__(self, values: Floats) -> Floats:
        """A missing value counts as the mean."""
        scaled = values - self.mean
        scaled /= self.deviation
        scaled.clip(-FEATURE_LIMIT, FEATURE_LIMIT, out=scaled)
        scaled[np.isnan(scaled)] = 0
        return scaled if self.axes is None else scaled @ self.axes
