"""Synthetic shifts that tie an input to the outcome, differently at each site, and the gaps that they open.

They follow Zhang et al., "An Empirical Framework for Domain Generalization in Clinical Settings" (CHIL 2021).
No shift alters a label. `correlated_noise` and `subsample` also apply to a finished model;
`corrupted_label` makes a new input, so it applies only to training.
"""

from dataclasses import dataclass

import numpy as np

from nightround.stats.arrays import Array, Bools, Floats

NOISE_SD = 0.5
THRESHOLDS = np.arange(5, 90) / 100


def is_positive(labels: Array) -> Bools:
    """Whether each record has a finding: any class but the first, or any of several labels."""
    return np.asarray((labels.reshape(len(labels), -1) > 0).any(axis=1))


def corrupted_label(positive: Bools, flip: float | Floats, rng: np.random.Generator) -> Bools:
    """A copy of the outcome that is wrong with probability `flip`."""
    return np.asarray(positive ^ (rng.random(len(positive)) < flip))


def correlated_noise(
    positive: Bools, subject: Array, mean: float | Floats, rng: np.random.Generator
) -> Floats:
    """What to add to an input, in its standard deviations: about +mean if positive and -mean if not."""
    subjects, index = np.unique(subject, return_inverse=True)
    noise = mean + rng.normal(0, NOISE_SD, len(subjects))[index]
    return np.where(positive, noise, -noise)


def subsample(
    positive: Bools, in_group: Bools, prevalence: tuple[float, float], rng: np.random.Generator
) -> Bools:
    """Which records to keep, so that the outcome has the given prevalence inside and outside the group."""
    chance = np.ones(len(positive))
    for members, wanted in zip((in_group, ~in_group), prevalence, strict=True):
        positives, negatives = members & positive, members & ~positive
        if positives.any() and negatives.any():
            odds_ratio = wanted / (1 - wanted) * negatives.sum() / positives.sum()
            chance[positives] = min(1, odds_ratio)
            chance[negatives] = min(1, 1 / odds_ratio)
    return rng.random(len(positive)) < chance


@dataclass(frozen=True)
class FairnessGaps:
    """Each rate is the group's minus that of everyone else. NaN where a rate has no records."""

    true_positive_rate: float
    true_negative_rate: float
    predicted_positive_rate: float
    correlation: float
    """Matthews correlation between the decision and belonging to the group."""


def best_f1_threshold(probability: Floats, positive: Bools) -> float:
    """The threshold with the best F1; the largest, on ties."""
    decided = probability >= THRESHOLDS[:, np.newaxis]
    f1 = 2 * (decided & positive).sum(axis=1) / np.maximum(decided.sum(axis=1) + positive.sum(), 1)
    return float(THRESHOLDS[f1 == f1.max()][-1])


def fairness_gaps(decided: Bools, positive: Bools, in_group: Bools) -> FairnessGaps:
    def gap(event: Bools, among: Bools) -> float:
        inside, outside = event[among & in_group], event[among & ~in_group]
        return float(inside.mean() - outside.mean()) if len(inside) and len(outside) else np.nan

    both_vary = decided.std() > 0 and in_group.std() > 0
    return FairnessGaps(
        true_positive_rate=gap(decided, among=positive),
        true_negative_rate=gap(~decided, among=~positive),
        predicted_positive_rate=gap(decided, among=np.ones_like(positive)),
        correlation=float(np.corrcoef(decided, in_group)[0, 1]) if both_vary else 0.0,
    )
