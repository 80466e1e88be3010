"""Fits the parts of the novelty score. They go into every hospital, so none may hold one patient's value."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from nightround.stats.arrays import Floats
from nightround.stats.novelty import LEVEL, MISSING, SPREAD, Novelty

QUANTILES = np.array([0, 0.005, 0.02, *np.linspace(0.05, 0.95, 19), 0.98, 0.995, 1])
FAR_OUT = 10.0  # standard deviations beyond the known range, past which all values are equally strange
SMALLEST_DEVIATION = 0.25  # keeps a nearly constant statistic from magnifying noise
SMALLEST_GAP_DEVIATION = 0.05  # the same for the missing share of many values, which is no normal score
SHRINKAGE = 0.1
MOST_CORRELATED = 512  # statistics; the whitening grows with their square

FEW = 3  # records, whose values are nobody else's
STEPS = 8  # of the grid that knots lie on, between the quartiles
MOST_CODES = 32
RARE_CODES = (
    0.005  # the share of records with a code that too few have; beyond it, the column is a measurement
)


def fit_novelty(channel_stats: Floats) -> Novelty:
    used = np.asarray(~np.isnan(channel_stats).all(axis=0))
    used[LEVEL] = True
    single = ~used[SPREAD]
    used[MISSING] = ~single | (channel_stats[:, MISSING] > 0).any(axis=0)

    by_row = np.delete(channel_stats, MISSING, axis=1).transpose(1, 2, 0)
    curves = np.array([[_bell_curve(values) for values in row] for row in by_row])
    unfitted = np.ones(1)
    novelty = Novelty(curves[:, :, 0], curves[:, :, 1], single, unfitted, unfitted, None, 1.0, used)
    shaped = novelty.bell_shaped(channel_stats)
    deviation = np.maximum(shaped.std(axis=0), SMALLEST_DEVIATION)
    deviation[MISSING, ~single] = np.maximum(shaped[:, MISSING, ~single].std(axis=0), SMALLEST_GAP_DEVIATION)
    codes = [_codes(values if one else values[:0]) for values, one in zip(by_row[LEVEL], single, strict=True)]
    novelty = replace(novelty, mean=shaped.mean(axis=0), deviation=deviation, codes=np.array(codes))

    standardised = novelty.standardise(channel_stats)
    if used.sum() <= MOST_CORRELATED:
        novelty = replace(novelty, whitening=whitening(standardised[:, used]))
    return replace(novelty, typical_distance=max(float(np.median(novelty.distance(standardised))), 1.0))


def whitening(points: Floats) -> Floats:
    """Of standardised points. The fewer they are, the more their covariance is shrunk."""
    count, width = points.shape
    shrinkage = max(SHRINKAGE, width / (width + count))
    covariance = (1 - shrinkage) * points.T @ points / count + shrinkage * np.eye(width)
    return np.asarray(np.linalg.inv(np.linalg.cholesky(covariance)).T)


def _bell_curve(values: Floats) -> tuple[Floats, Floats]:
    """Knots and scores of a map to a standard normal that goes on rising beyond the values seen."""
    seen = _coarsened(values)
    knots = seen[np.rint(QUANTILES * (len(seen) - 1)).astype(int)]
    middle_rank = (np.searchsorted(seen, knots, "left") + np.searchsorted(seen, knots, "right")) / 2
    scores = ndtri(middle_rank / len(seen))
    reach = FAR_OUT * (np.clip(seen, knots[1], knots[-2]).std() or seen.std() or 0.01 * abs(seen[0]) or 0.01)
    return (
        np.array([knots[0] - reach, *knots, knots[-1] + reach]),
        np.array([scores[0] - FAR_OUT, *scores, scores[-1] + FAR_OUT]),
    )


def _coarsened(values: Floats) -> Floats:
    """In order and on a grid, with the few most extreme moved outwards to a much coarser one."""
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return np.zeros(1)
    spread = np.ptp(np.quantile(ordered, [0.25, 0.75])) or np.ptp(ordered) / 2
    if not spread and len(ordered) < len(values) / 2:  # a constant, but perhaps of one patient
        spread = np.abs(ordered).max()
    if not spread:
        return ordered
    coarse = 2.0 ** np.floor(np.log2(spread))
    rounded = np.round(ordered / coarse * STEPS) / STEPS
    rounded[:FEW], rounded[-FEW:] = np.floor(ordered[:FEW] / coarse), np.ceil(ordered[-FEW:] / coarse)
    return np.asarray(np.sort(rounded) * coarse)


def _codes(values: Floats) -> Floats:
    """A column of categories has a few whole numbers, nearly all of them often. Any other has no codes."""
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    known = (counts >= FEW) | np.isin(distinct, (0, 1))
    is_whole = (distinct == np.round(distinct)).all()
    codes = np.full(MOST_CODES, np.nan)
    if is_whole and 1 < known.sum() <= MOST_CODES and counts[~known].sum() <= RARE_CODES * counts.sum():
        codes[: known.sum()] = distinct[known]
    return codes
