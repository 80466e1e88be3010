"""What can be measured of a record beyond each channel's level, spread and gaps.

Bundles store these by name, so a formula never changes: a better one takes a new name.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nightround.stats.arrays import Array, Floats
from nightround.vocabulary import Direction

TINY = 1e-4  # keeps the logarithm of a ratio finite
PADDED_LENGTH = 512  # places the peak of a few cycles to within about 3%


@dataclass(frozen=True)
class Statistic:
    name: str
    rose: Direction
    fell: Direction
    precedence: float = 1.0
    """One fault moves several statistics. This weighs them, so that the plainest cause is named."""


LEVEL = Statistic("level", Direction.ABOVE, Direction.BELOW, 2)
SPREAD = Statistic("spread", Direction.MORE_VARIABLE, Direction.FLATTER)
MISSING = Statistic("missing", Direction.MISSING, Direction.MISSING, 3)
BASIC = (LEVEL, SPREAD, MISSING)

LENGTH = Statistic("length", Direction.LONGER, Direction.SHORTER, 2.8)
ROUGHNESS = Statistic("roughness", Direction.NOISIER, Direction.SMOOTHER, 2.2)
FREQUENCY = Statistic("frequency", Direction.RETIMED, Direction.RETIMED, 2.1)
COLOUR = Statistic("colour", Direction.RECOLOURED, Direction.RECOLOURED, 1.8)
POSITION = tuple(Statistic(f"position {axis}", Direction.SHIFTED, Direction.SHIFTED, 2.2) for axis in "xyz")
SIZE = tuple(Statistic(f"size {axis}", Direction.RESIZED, Direction.RESIZED, 2.6) for axis in "xyz")


def log_ratio(numerator: Array, denominator: Array) -> Floats:
    """Of two sums of squares. A record that is flat has neither, and counts as the smoothest."""
    return np.asarray(np.log(np.where(denominator > 0, numerator / denominator, 0) + TINY))


def mean_present(values: Array, axis: int) -> Floats:
    mean = values.mean(axis=axis)
    if np.isnan(mean).any():
        mean = np.nansum(values, axis=axis) / (~np.isnan(values)).sum(axis=axis, dtype=np.float32)
    return np.asarray(mean)


def sum_of_squares(values: Array) -> Floats:
    """Along the last axis, without the gaps."""
    total = np.einsum("...i,...i->...", values, values)
    return np.asarray(np.nansum(values**2, axis=-1) if np.isnan(total).any() else total)


def curvature_and_slope(series: Array) -> tuple[Floats, Floats]:
    """The energies of the second and first differences along the last axis.

    They are high-pass filters of different steepness, so their ratio rises with noise and falls with blur.
    """
    steps = np.diff(series)
    return sum_of_squares(np.diff(steps)), sum_of_squares(steps)


def power_spectrum(series: Array, padded_to: int = 0) -> tuple[Floats, Floats]:
    """Frequencies in cycles a sample, and the power at each, along the last axis. Gaps count as the mean."""
    length = series.shape[-1]
    centred = series - mean_present(series, -1)[..., np.newaxis]
    centred[~np.isfinite(centred)] = 0
    centred *= np.hanning(length + 2)[1:-1]
    spectrum = np.fft.rfft(centred, size := max(length, padded_to, 2))[..., 1:]
    return np.arange(1, size // 2 + 1) / size, spectrum.real**2 + spectrum.imag**2


def spectral_centroid(series: Array) -> Floats:
    """On a logarithmic scale, where another sampling rate adds a constant."""
    frequencies, power = power_spectrum(series)
    return np.asarray(power @ np.log(frequencies).astype(power.dtype) / power.sum(axis=-1))


def peak_frequency(series: Array) -> Floats:
    """Of (records, series, time): the logarithm of the strongest rhythm that a record's series share."""
    frequencies, power = power_spectrum(series, PADDED_LENGTH)
    return np.asarray(np.log(frequencies[power.sum(axis=1).argmax(axis=1)]))


def position_and_size(weights: Array, axes: int) -> dict[Statistic, Floats]:
    """The centre of mass and the deviation about it along the last axes, as shares of each side."""
    found = {}
    last = range(weights.ndim - 1, weights.ndim - 1 - axes, -1)
    for axis, position, size in zip(last, POSITION, SIZE, strict=False):
        profile = weights.sum(axis=tuple(other for other in last if other != axis))
        place = np.linspace(0, 1, profile.shape[-1], dtype=np.float32)
        total = profile.sum(axis=-1)
        found[position] = profile @ place / total
        found[size] = np.sqrt(np.maximum(profile @ place**2 / total - found[position] ** 2, 0))
    return found


def sampled(values: Array, most: tuple[int, ...], pick: Callable[[int, int], slice]) -> Array:
    """A view with at most `most` places along each of the last axes."""
    whole = [slice(None)] * (values.ndim - len(most))
    return values[(*whole, *map(pick, values.shape[-len(most) :], most))]


def evenly(size: int, most: int) -> slice:
    return slice(None, None, -(-size // most))


def middle(size: int, most: int) -> slice:
    start = max(0, (size - most) // 2)
    return slice(start, start + most)
