"""What the stored figures of late outcomes tell someone who knows every patient's displayed probability.

The observer copies the state before and after a batch of 11, tries all 2,048 sets of outcomes against the
difference, and ranks the patients by their posterior. The yardstick is an honest pool, which tells only how
many of the 11 were positive. Run: python -m benchmarks.outcome_disclosure
"""

import itertools
import tempfile

import numpy as np
from scipy.special import expit, logit, softmax
from sklearn.metrics import roc_auc_score

from nightround.engine.engine import Engine
from nightround.outcomes import noise
from nightround.outcomes.pairs import read_pairs
from tests.support import bundles

POOL = 11
CANDIDATES = np.array(list(itertools.product((0, 1), repeat=POOL)), float)
RECIPE = 'groups = ["F", "M"]\nsensitivity_tolerance = 0.1\nspecificity_tolerance = 0.1\nppv_tolerance = 0.1'
ROUNDING = 0.01**2 / 6  # the variance of a difference of two figures with two decimals
MODELS = {  # the mean and the deviation of the logit
    "weak": (0, 0.8),
    "usual": (-1.2, 2),
    "strong": (-2, 4),
    "rare disease": (-4.5, 1.7),
}


def stored_figures(engine):
    """Those that are linear in the outcomes. All others are computed from the same sums."""
    tally = engine.snapshot().outcomes[0].cohorts[1]
    if not tally.sessions:
        return np.zeros(3)
    return np.array([tally.error, tally.metrics[0][1], tally.recalibration.certified_loss])


def predicted_figures(p, outcomes):
    errors = np.abs((p > 0.5) - outcomes).sum(axis=-1)
    return np.stack([errors, outcomes.sum(axis=-1), -outcomes @ logit(p) - np.log1p(-p).sum()], axis=-1)


def posterior(p, log_likelihood):
    return softmax(CANDIDATES @ logit(p) + log_likelihood) @ CANDIDATES


def attack(p, seen):
    """Bayes' rule, by someone who has read how the noise is made."""
    misses = seen - predicted_figures(p, CANDIDATES)
    sign, weights = np.where(p > 0.5, -1, 1), np.array([np.ones(POOL), -logit(p)])
    weights -= np.outer(weights @ sign, sign) / POOL
    covariance = noise.NOISE_SESSIONS * seen[0] / POOL**2 * weights @ weights.T + ROUNDING * np.eye(2)
    distance = np.vecdot(misses[:, 1:] @ np.linalg.inv(covariance), misses[:, 1:])
    return posterior(p, np.where(np.abs(misses[:, 0]) < 0.5, -distance / 2, -np.inf))


def disclosed(bundle, model, batches):
    """The AUC of each observer's guess at a patient's outcome."""
    rng, engine = np.random.default_rng(0), Engine(bundle, seed=0)
    probabilities = expit(rng.normal(*MODELS[model], (batches, POOL))).clip(1e-4, 1 - 1e-4)
    outcomes = rng.random(probabilities.shape) < probabilities
    honest, attacked = [], []
    for p, y in zip(probabilities, outcomes.astype(int), strict=True):
        before = stored_figures(engine)
        engine.add_outcomes(read_pairs(bundle.manifest, None, p.tolist(), y.tolist(), ["F"] * POOL))
        honest.append(posterior(p, np.where(CANDIDATES.sum(axis=1) == y.sum(), 0, -np.inf)))
        attacked.append(attack(p, np.round(stored_figures(engine) - before, 6)))
    guesses = {"probability alone": probabilities, "honest pool": honest, "stored figures": attacked}
    return {name: roc_auc_score(outcomes.ravel(), np.ravel(guess)) for name, guess in guesses.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        bundle = bundles.build(folder, RECIPE, reference=1000)
        print("| Model | Probability alone | Honest pool | Stored figures |")
        for model in MODELS:
            print(
                f"| {model} | "
                + " | ".join(f"{auc:.3f}" for auc in disclosed(bundle, model, 500).values())
                + " |"
            )
