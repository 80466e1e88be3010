"""How unlike the maker's own data a record is.

A channel is a column of a table, a sensor of a signal, a keypoint of a pose or a colour of an image. Each has
a few statistics per record: its level, its spread, the share of it that is missing, and then any that its
modality adds. They are mapped to normal scores by their quantiles, and judged by their Mahalanobis distance.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nightround.stats.arrays import Bools, Floats, Ints
from nightround.stats.piecewise import PiecewiseLinear

LEVEL, SPREAD, MISSING = range(3)
CHANNEL_STAT_LIMIT = 4.0
UNKNOWN_CODE = 30.0  # standard deviations: stranger than any number


@dataclass(frozen=True)
class EmbeddingNovelty:
    """The Mahalanobis distance in a verifier's last hidden layer, which sees what no statistic names."""

    mean: Floats
    whitening: Floats
    limit: float

    def distance(self, embedding: Floats) -> Floats:
        centred = np.subtract(embedding, self.mean, dtype=np.float32)
        return _length(centred @ self.whitening.astype(np.float32))


@dataclass(frozen=True)
class Novelty:
    """Takes (records, statistics, channels), with NaN for what was not measured."""

    knots: Floats
    """(statistics but the missing share, channels, knots). They map to `normal_scores`."""
    normal_scores: Floats
    single: Bools
    """Per channel: it holds one value, so its spread is taken to be its distance from the median."""
    mean: Floats
    deviation: Floats
    whitening: Floats | None
    """None where there are too many statistics to learn how they vary together."""
    typical_distance: float
    used: Bools | None = None
    """(statistics, channels): what enters the distance."""
    extreme_weight: float = 0.0
    """What the one most extreme statistic counts for. Among hundreds, it would hardly move the distance."""
    codes: Floats | None = None
    """(channels, codes), padded with NaN: what a column of categories is known to hold."""
    embedding: EmbeddingNovelty | None = None

    @cached_property
    def measured(self) -> Bools:
        if self.used is not None:
            return self.used
        every = np.ones_like(self.single)
        return np.array([every, ~self.single, every])

    @cached_property
    def coded(self) -> Ints:
        return np.flatnonzero([] if self.codes is None else ~np.isnan(self.codes[:, 0]))

    def standardise(self, channel_stats: Floats) -> Floats:
        """Each statistic in standard deviations from its known mean, and 0 where it was not measured."""
        shaped = self.bell_shaped(channel_stats)
        shaped -= self.mean
        shaped /= self.deviation
        if self.codes is not None:
            for channel in self.coded:
                values = channel_stats[:, LEVEL, channel]
                shaped[~(np.isin(values, self.codes[channel]) | np.isnan(values)), SPREAD, channel] = (
                    UNKNOWN_CODE
                )
        return shaped

    def bell_shaped(self, channel_stats: Floats) -> Floats:
        """Laid out a statistic after another in memory, since numpy is slow along a short last axis."""
        by_statistic = channel_stats.transpose(1, 2, 0)
        shaped = np.zeros(by_statistic.shape)
        shaped[self._mapped] = self._curves(by_statistic[self._mapped])
        shaped[MISSING] = by_statistic[MISSING]
        np.abs(shaped[LEVEL], out=shaped[SPREAD], where=self.single[:, np.newaxis])
        return shaped.transpose(2, 0, 1)

    def distance(self, standardised: Floats) -> Floats:
        """The Mahalanobis distance per record, where 1 is typical."""
        points = standardised.transpose(1, 2, 0)[self.measured].T
        return _length(points if self.whitening is None else points @ self.whitening) / self.typical_distance

    def score(self, standardised: Floats) -> Floats:
        return self.distance(standardised).clip(min=self.extreme_weight * most_extreme(standardised))

    def is_strange(self, embedding: Floats) -> Bools | bool:
        """To the verifiers, per record."""
        return self.embedding is not None and self.embedding.distance(embedding) > self.embedding.limit

    @cached_property
    def _mapped(self) -> Bools:
        mapped = self.measured.copy()
        mapped[MISSING] = False
        return mapped

    @cached_property
    def _curves(self) -> PiecewiseLinear:
        with_curve = np.delete(self._mapped, MISSING, axis=0)
        return PiecewiseLinear(self.knots[with_curve], self.normal_scores[with_curve])


def most_extreme(standardised: Floats) -> Floats:
    return np.asarray(np.maximum(standardised.max(axis=(1, 2)), -standardised.min(axis=(1, 2))))


def _length(points: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", points, points)))
