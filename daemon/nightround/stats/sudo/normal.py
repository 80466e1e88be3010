"""The normal distribution function for arrays, which numpy lacks."""

import numpy as np

from nightround.stats.arrays import Floats


def normal_cdf(x: Floats) -> Floats:
    """Within 2e-4 of the exact value."""
    return np.asarray(0.5 + 0.5 * np.tanh(x * (0.7978846 + 0.0356774 * x * x)))
