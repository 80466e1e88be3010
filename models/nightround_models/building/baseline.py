"""Fits what the reference looks like, for everyone and for each subgroup."""

import numpy as np

from nightround.stats.alarms import allowance, design_effect
from nightround.stats.arrays import Floats, Ints
from nightround.stats.baseline import Baseline
from nightround.stats.novelty import LEVEL
from nightround.stats.scores import Scores
from nightround.stats.variation import Variation
from nightround_models.building.decoys import synthetic_decoys

EXTRA_UNFAMILIAR = 0.1  # every hospital differs a little from the reference


def fit_baseline(
    scores: Scores,
    subject: Ints,
    *,
    tolerances: Floats,
    least_risk: Floats,
    least_divergence: Floats,
    harm_tests: int,
    rng: np.random.Generator,
) -> Baseline:
    """`harm_tests` counts all metrics of all cohorts, which share one chance of an unlucky reference."""
    risk = scores.risk.sum(axis=0) / np.maximum(scores.at_risk.sum(axis=0), 1e-12)
    harm_above = risk + tolerances / 2
    excess = scores.risk - harm_above * scores.at_risk
    divergence = np.maximum(scores.divergence.mean(axis=0), least_divergence)
    subjects = len(np.unique(subject))
    unfamiliar = float(scores.unfamiliar.mean())
    return Baseline(
        decoys=synthetic_decoys(scores, rng),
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
        metric_fields=scores.metric_fields.mean(axis=0),
        variation=Variation.fit(scores.channel_stats, subject),
    )
