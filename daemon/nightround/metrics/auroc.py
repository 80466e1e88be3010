"""numpy is imported where it is used, so that naming a metric stays quick."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from nightround.metrics.base import Cases, Fitted, Metric

if TYPE_CHECKING:
    from nightround.stats.arrays import Floats

LOGISTIC_TO_NORMAL = 1.702  # the slope at which the logistic curve best matches the normal distribution


class AreaUnderROC(Metric):
    """The chance that a positive case scores above a negative one.

    Pairs of patients do not add up, so it comes from the mean and variance of the score in each class: the
    binormal model. The alarm tests each record's placement value (DeLong) against the reference's classes.
    """

    name = "auroc"
    label = "AUROC"
    shortfall_label = "wrongly ranked pairs"
    harm = "probably tells positive from negative cases less well"
    field_names = ("positive", "score", "score_squared", "positive_score", "positive_score_squared")
    ratio_is_exact = False

    @classmethod
    def ratio(cls, cases: Cases) -> tuple[Floats, Floats]:
        risk, at_risk, *_ = cls.terms(cases, cls.fit(cases, cases.everyone))
        return risk, at_risk

    @classmethod
    def fit(cls, reference: Cases, weights: Floats) -> Fitted:
        """The prevalence, the shortfall, what makes the binormal model match it, and each class's moments."""
        means = [float(weights @ field / weights.sum()) for field in _fields(reference)]
        moments, shortfall = _moments(*means), cls.shortfall(reference, weights)
        return means[0], shortfall, _stretch(shortfall, _separation(*moments)), *moments

    @classmethod
    def terms(cls, cases: Cases, fitted: Fitted) -> list[Floats]:
        import numpy as np

        prevalence, shortfall, _, positive_mean, positive_sd, negative_mean, negative_sd = fitted
        fields = _fields(cases)
        half_slope, score = LOGISTIC_TO_NORMAL / 2, fields[1]
        negatives_above = (1 - np.tanh(half_slope * (score - negative_mean) / negative_sd)) / 2
        positives_below = (1 + np.tanh(half_slope * (score - positive_mean) / positive_sd)) / 2
        # Both classes weigh alike, so another prevalence changes nothing. Each bears half of any change.
        rarer = max(min(prevalence, 1 - prevalence), 1e-9)
        as_positive = cases.positive * rarer / max(prevalence, rarer)
        as_negative = (1 - cases.positive) * rarer / max(1 - prevalence, rarer)
        at_risk = as_positive + as_negative
        risk = 2 * (as_positive * negatives_above + as_negative * positives_below) - shortfall * at_risk
        return [risk, at_risk, *fields]

    @classmethod
    def pooled(cls, means: Mapping[str, float], fitted: Fitted) -> float:
        if not 0 < means["positive"] < 1:
            return math.nan
        separation = _separation(*_moments(*(means[name] for name in cls.field_names)))
        return math.erfc(fitted[2] * separation / math.sqrt(2)) / 2

    @classmethod
    def shortfall(cls, cases: Cases, weights: Floats) -> float:
        import numpy as np

        rank = np.unique(cases.score, return_inverse=True)[1]
        positives, negatives = (
            np.bincount(rank, weights * each) for each in (cases.positive, 1 - cases.positive)
        )
        wrong = negatives @ (positives.cumsum() - positives / 2)
        return float(wrong / max(positives.sum() * negatives.sum(), 1e-12))

    @classmethod
    def support(cls, cases: Cases, weights: Floats) -> float:
        return float(min(weights @ cases.positive, weights @ (1 - cases.positive)))


def _fields(cases: Cases) -> list[Floats]:
    """The score is a compressed logit: a broken model's are extreme, and may still be in order."""
    import numpy as np

    probability = cases.score.astype(float).clip(1e-30, 1 - 1e-8)
    score = np.arcsinh(np.log(probability / (1 - probability)) / 8)
    return [cases.positive, score, score**2, cases.positive * score, cases.positive * score**2]


def _moments(share: float, total: float, square: float, positive: float, positive_square: float) -> Fitted:
    """The mean and the deviation of the positive class's scores, then of the negative's."""

    def of_class(weight: float, first: float, second: float) -> Fitted:
        mean = first / max(weight, 1e-12)
        return mean, math.sqrt(max(second / max(weight, 1e-12) - mean**2, 1e-6))

    return of_class(share, positive, positive_square) + of_class(
        1 - share, total - positive, square - positive_square
    )


def _separation(positive_mean: float, positive_sd: float, negative_mean: float, negative_sd: float) -> float:
    return (positive_mean - negative_mean) / math.hypot(positive_sd, negative_sd)


def _stretch(shortfall: float, separation: float) -> float:
    """Near chance, or where the classes lie wholly apart, the ratio means little and is bounded."""
    from statistics import NormalDist

    wanted = -NormalDist().inv_cdf(min(max(shortfall, 1e-4), 1 - 1e-4))
    return min(max(wanted / separation, 0.5), 2) if separation else 1
