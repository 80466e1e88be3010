"""What the reference looks like, and hence the limit that each alarm tests against."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from nightround.stats.alarms import allowance, design_effect, evidence
from nightround.stats.arrays import Bools, Floats, Ints
from nightround.stats.novelty import LEVEL
from nightround.stats.scores import Scores
from nightround.stats.variation import Variation

UNFAMILIAR_SHARE = 0.01  # of the reference, by definition

# Every hospital differs a little from the reference. Below these, a difference is no news.
DIVERGENCE_MULTIPLE = 1.5
EXTRA_UNFAMILIAR = 0.1
CHANNEL_SHIFT = 0.5  # standard deviations
MISMATCHED = 0.02  # in half precision, a tree now and then takes the other branch
ODD_POOLS = 0.05  # the most that chance may give while no trait has shifted by more than TRAIT_SHIFT

MOST_DECOYS = 1000


@dataclass(frozen=True)
class Baseline:
    """Of everyone, or of one subgroup. The arrays per measure and per output follow the manifest.

    The device cannot tell when one subject comes several times in a row. Where the reference has several
    sessions to a subject, each session's evidence is therefore divided by the reference's design effect.
    """

    decoys: Scores
    """The reference's sessions, or a sample of them, in no order."""
    subjects: int
    risk: Floats
    """Per measure, the estimate on the reference."""
    harm_above: Floats
    harm_floor: Floats
    harm_allowance: Floats
    harm_design_effect: Floats
    divergence: Floats
    divergence_bound: Floats
    """The most that the reference's true divergence may be. It is a ratio, so bounded on the log scale."""
    divergence_design_effect: Floats
    disagreement: Floats
    unfamiliar: float
    unfamiliar_limit: float
    channel_mean: Floats
    channel_scale: Floats
    channel_design_effect: float
    variation: Variation

    @classmethod
    def fit(
        cls,
        scores: Scores,
        subject: Ints,
        *,
        tolerances: Floats,
        least_risk: Floats,
        least_divergence: Floats,
        harm_tests: int,
        rng: np.random.Generator,
    ) -> "Baseline":
        """`harm_tests` counts all measures of all cohorts, which share one chance of an unlucky reference."""
        risk = scores.risk.sum(axis=0) / np.maximum(scores.at_risk.sum(axis=0), 1e-12)
        harm_above = risk + tolerances / 2
        excess = scores.risk - harm_above * scores.at_risk
        divergence = np.maximum(scores.divergence.mean(axis=0), least_divergence)
        subjects = len(np.unique(subject))
        unfamiliar = float(scores.unfamiliar.mean())
        return cls(
            decoys=scores[rng.permutation(len(scores))[:MOST_DECOYS]],
            subjects=subjects,
            risk=risk,
            harm_above=harm_above,
            harm_floor=least_risk - harm_above,
            harm_allowance=allowance(excess, subject, harm_tests),
            harm_design_effect=design_effect(excess, subject),
            divergence=divergence,
            divergence_bound=divergence
            * np.exp(allowance(scores.divergence / divergence, subject, len(divergence))),
            divergence_design_effect=design_effect(scores.divergence, subject),
            disagreement=scores.disagreement.mean(axis=0),
            unfamiliar=unfamiliar,
            # With nothing seen among n subjects, a share of 3 / n is still plausible at 95%.
            unfamiliar_limit=unfamiliar + EXTRA_UNFAMILIAR + 3 / subjects,
            channel_mean=scores.channel_stats.mean(axis=0),
            channel_scale=np.maximum(scores.channel_stats.std(axis=0), 1),
            channel_design_effect=float(design_effect(scores.channel_stats[:, LEVEL], subject).mean()),
            variation=Variation.fit(scores.channel_stats, subject),
        )

    def harm_evidence(self, scores: Scores) -> Floats:
        """A rate is a ratio of sums, so the test is of the risk in excess of what the limit allows."""
        excess = scores.risk - self.harm_above * scores.at_risk
        return evidence(excess, self.harm_floor, self.harm_allowance) / self.harm_design_effect[:, np.newaxis]

    def harm_return(self, summed: Floats, risk: Floats, at_risk: Floats) -> Floats:
        """A pool's log returns (..., measures, stakes), from its summed evidence and its means.

        One bold bet on the pool's mean takes the place of the smallest stake. It finds small rises as fast,
        and is fair however the sessions of a pool are correlated, so it pays no design effect.
        """
        whole = evidence(risk - self.harm_above * at_risk, self.harm_floor, self.harm_allowance)
        return np.concatenate([whole[..., -1:], summed[..., 1:]], axis=-1)

    def divergence_evidence(self, scores: Scores, multiple: float) -> Floats:
        found = evidence(scores.divergence, 0, multiple * self.divergence_bound)
        return found / self.divergence_design_effect[:, np.newaxis]

    def unfamiliar_evidence(self, scores: Scores) -> Floats:
        return (
            evidence(scores.unfamiliar[:, np.newaxis], 0, self.unfamiliar_limit) / self.channel_design_effect
        )

    def channel_shift(self, mean_stats: Floats) -> Floats:
        return (mean_stats - self.channel_mean) / self.channel_scale

    def is_odd(self, mean_stats: Floats, variance: Floats | float) -> Bools:
        """Whether a pool's traits, whose means have this variance by chance, have clearly shifted.

        This catches a sensor that is stuck or absent, whose records each look plausible alone.
        """
        quantile = NormalDist().inv_cdf(1 - ODD_POOLS / (2 * self.channel_mean.size))
        reach = CHANNEL_SHIFT + quantile * (variance * self.channel_design_effect + 1 / self.subjects) ** 0.5
        return np.asarray(np.abs(self.channel_shift(mean_stats)).max(axis=(-2, -1)) > reach)
