"""How unlike the maker's own data an input is, and which of its channels moved.

A channel is a column of a table, a sensor of a signal, a keypoint of a pose or a row of an image. Each has
three traits per record: its level, its spread and the share of it that is missing.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from nightround.stats.arrays import Bools, Floats

LEVEL, SPREAD, MISSING = range(3)
QUANTILES = np.array([0, 0.005, 0.02, *np.linspace(0.05, 0.95, 19), 0.98, 0.995, 1])
FAR_OUT = 10.0  # standard deviations beyond the known range, past which all values are equally strange
CHANNEL_STAT_LIMIT = 4.0
SMALLEST_DEVIATION = 0.25  # keeps a nearly constant trait from magnifying noise
SHRINKAGE = 0.1


@dataclass(frozen=True)
class Novelty:
    """Takes traits of shape (records, 3, channels). A channel of a single value has NaN for its spread."""

    knots: Floats
    """(2, channels, knots): known levels and spreads. With `normal_scores`, they make each bell-shaped."""
    normal_scores: Floats
    single: Bools
    mean: Floats
    deviation: Floats
    whitening: Floats
    typical_distance: float

    @classmethod
    def fit(cls, channel_stats: Floats) -> "Novelty":
        curves = np.array(
            [[_bell_curve(values) for values in channel_stats[:, kind].T] for kind in (LEVEL, SPREAD)]
        )
        single = np.asarray(np.isnan(channel_stats[:, SPREAD]).all(axis=0))
        draft = cls(curves[:, :, 0], curves[:, :, 1], single, np.zeros(1), np.ones(1), np.ones(1), 1.0)
        shaped = draft._bell_shaped(channel_stats)
        draft = replace(
            draft, mean=shaped.mean(axis=0), deviation=np.maximum(shaped.std(axis=0), SMALLEST_DEVIATION)
        )
        points = draft._points(draft.standardise(channel_stats))
        count, width = points.shape
        shrinkage = max(SHRINKAGE, width / (width + count))
        covariance = (1 - shrinkage) * points.T @ points / count + shrinkage * np.eye(width)
        draft = replace(draft, whitening=np.linalg.inv(np.linalg.cholesky(covariance)).T)
        typical = float(np.median(draft.score(draft.standardise(channel_stats))))
        return replace(draft, typical_distance=max(typical, 1.0))

    def standardise(self, channel_stats: Floats) -> Floats:
        """Each trait in standard deviations from its known mean."""
        return (self._bell_shaped(channel_stats) - self.mean) / self.deviation

    def score(self, standardised: Floats) -> Floats:
        """Mahalanobis distance per record, where 1 is typical."""
        whitened = self._points(standardised) @ self.whitening
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", whitened, whitened)) / self.typical_distance)

    def _points(self, standardised: Floats) -> Floats:
        # A single value's spread only repeats its level.
        varied = standardised[:, SPREAD][:, ~self.single]
        return np.hstack([standardised[:, LEVEL], varied, standardised[:, MISSING]])

    def _bell_shaped(self, channel_stats: Floats) -> Floats:
        shaped = channel_stats.copy()
        for channel, single in enumerate(self.single):
            for kind in (LEVEL,) if single else (LEVEL, SPREAD):
                curve = self.knots[kind, channel], self.normal_scores[kind, channel]
                shaped[:, kind, channel] = np.interp(channel_stats[:, kind, channel], *curve)
        np.copyto(shaped[:, SPREAD], np.abs(shaped[:, LEVEL]), where=self.single)
        shaped[np.isnan(shaped)] = 0
        return shaped


def most_moved(shift: Floats) -> tuple[int, int, bool]:
    """The channel and trait that moved most in mean standardised traits (3, channels), and if it rose."""
    size = np.abs(shift)
    size[MISSING] = shift[MISSING]  # fewer gaps are no fault
    channel = int(size.max(axis=0).argmax())
    # Leaving the range, or vanishing, also changes the spread; name the plainer cause.
    statistic = int((size[:, channel] * [2, 1, 3]).argmax())
    return channel, statistic, bool(shift[statistic, channel] > 0)


def _bell_curve(values: Floats) -> tuple[Floats, Floats]:
    """Knots and scores of a map to a standard normal that goes on rising beyond the values seen."""
    seen = np.sort(values[np.isfinite(values)]) if np.isfinite(values).any() else np.zeros(1)
    knots = np.quantile(seen, QUANTILES, method="nearest")
    middle_rank = (np.searchsorted(seen, knots, "left") + np.searchsorted(seen, knots, "right")) / 2
    scores = np.array([NormalDist().inv_cdf(rank / len(seen)) for rank in middle_rank])
    reach = FAR_OUT * (np.clip(seen, knots[1], knots[-2]).std() or seen.std() or 0.01 * abs(seen[0]) or 0.01)
    return (
        np.array([knots[0] - reach, *knots, knots[-1] + reach]),
        np.array([scores[0] - FAR_OUT, *scores, scores[-1] + FAR_OUT]),
    )
