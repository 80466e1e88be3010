"""How often each alarm is raised in error when the truth sits at the very edge of what it must tolerate.

Each scenario draws many references, fits the device's own baseline to each, and runs the device's own
sequential test over a long stream. Run: python -m benchmarks.false_alarms
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from nightround.engine.coverage import DROPPED_LIMIT

from nightround.stats import baseline as limits
from nightround.stats.alarms import Detector, evidence
from nightround.stats.baseline import Baseline
from nightround.stats.scores import Scores
from nightround.stats.tally import SMALLEST_POOL as POOL

BUDGET = 10_000  # sessions between false alarms
REFERENCE_SIZES = (60, 200, 2000)
FIELD_POOLS = 4000  # distinct pools per reference, from which the stream is drawn
CHANNELS = 10
TOLERANCE = 0.05


def latent(rng, count, visits):
    """A standard normal per session. A subject's sessions come in a row and correlate at one half."""
    subject = np.arange(count) // visits
    return (rng.normal(size=subject[-1] + 1)[subject] + rng.normal(size=count)) / np.sqrt(2), subject


def scores(count, **given):
    column = np.zeros((count, 1))
    blank = Scores(
        risk=column,
        at_risk=column + 1,
        divergence=column,
        disagreement=column,
        unfamiliar=column[:, 0],
        mismatch=column[:, 0],
        channel_stats=np.zeros((count, 3, 1)),
        sudo=np.zeros((count, 3, 0)),
    )
    return replace(blank, **given)


def fit(rng, reference, subject):
    return Baseline.fit(
        reference,
        subject,
        tolerances=np.array([TOLERANCE]),
        least_risk=np.zeros(1),
        least_divergence=np.full(1, 1e-9),
        harm_tests=1,
        rng=rng,
    )


def by_pool(session_evidence):
    return session_evidence.reshape(FIELD_POOLS, POOL, -1).sum(axis=1)


def true_mean(shape):
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    return weights @ shape(nodes) / weights.sum()


@dataclass(frozen=True)
class Harm:
    """The estimate has risen by exactly half a tolerance."""

    risk: Callable
    visits: int = 1
    prevalence: float = 1.0

    def __call__(self, rng, size):
        baseline = fit(rng, *self._sessions(rng, size))
        field, _ = self._sessions(rng, FIELD_POOLS * POOL)
        edge = true_mean(self.risk) + TOLERANCE / 2
        field = replace(field, risk=field.risk * edge * field.at_risk.sum() / field.risk.sum())
        means = (by_pool(each) / POOL for each in (field.risk, field.at_risk))
        return baseline.harm_return(by_pool(baseline.harm_evidence(field))[:, np.newaxis], *means)[:, 0]

    def _sessions(self, rng, count):
        z, subject = latent(rng, count, self.visits)
        at_risk = np.ones((count, 1))
        if self.prevalence < 1:
            at_risk = rng.beta(self.prevalence, 1 - self.prevalence, (count, 1))
        return scores(count, risk=at_risk * self.risk(z)[:, np.newaxis], at_risk=at_risk), subject


def common_errors(z):
    return 1 / (1 + np.exp(1.5 - z))


def rare_errors(z):
    return 1 / (1 + np.exp(4.5 - 2 * z))


def absolute_errors(z):
    return 0.12 * np.exp(z / 2)


def divergence(rng, size):
    """Divergence is 1.5 times the reference's, with 3 sessions in a row per subject."""
    z, subject = latent(rng, size, 3)
    baseline = fit(rng, scores(size, divergence=rare_errors(z)[:, np.newaxis]), subject)
    field = rare_errors(latent(rng, FIELD_POOLS * POOL, 3)[0][:, np.newaxis])
    field *= limits.DIVERGENCE_MULTIPLE * true_mean(rare_errors) / field.mean()
    return by_pool(
        baseline.divergence_evidence(scores(len(field), divergence=field), limits.DIVERGENCE_MULTIPLE)
    )


def unfamiliar(rng, size):
    """A tenth of the sessions are from elsewhere. The others' novelty, as a rank, is uniform."""
    ranks = rng.random(size)
    above = np.quantile(ranks, 1 - limits.UNFAMILIAR_SHARE, method="higher")
    baseline = fit(rng, scores(size, unfamiliar=(ranks > above) * 1.0), np.arange(size))
    share = limits.EXTRA_UNFAMILIAR + (1 - limits.EXTRA_UNFAMILIAR) * (1 - above)
    return by_pool(baseline.unfamiliar_evidence(scores(FIELD_POOLS * POOL, unfamiliar=_some(rng, share))))


def shifted_stats(rng, size):
    """Every trait of every channel has moved by half a standard deviation."""
    baseline = fit(rng, scores(size, channel_stats=rng.normal(size=(size, 3, CHANNELS))), np.arange(size))
    means = rng.normal(limits.CHANNEL_SHIFT, POOL**-0.5, (FIELD_POOLS, 3, CHANNELS))
    return evidence(baseline.is_odd(means, 1 / POOL) * 1.0, 0, limits.ODD_POOLS)


def mismatch(rng, _size):
    return by_pool(evidence(_some(rng, limits.MISMATCHED), 0, limits.MISMATCHED))


def coverage(rng, _size):
    return evidence(_some(rng, DROPPED_LIMIT), 0, DROPPED_LIMIT)


def _some(rng, share):
    return rng.permutation(FIELD_POOLS * POOL) < share * FIELD_POOLS * POOL


@dataclass(frozen=True)
class Scenario:
    evidence: Callable
    """Given a generator and the reference's size, the evidence of many steps."""
    tests: int = 1
    """How many share the alarm's budget."""
    step: int = POOL


SCENARIOS = {
    "harm, error near 22%": Scenario(Harm(common_errors)),
    "harm, error near 4%": Scenario(Harm(rare_errors)),
    "harm, regression": Scenario(Harm(absolute_errors)),
    "harm, sensitivity at 20% prevalence": Scenario(Harm(common_errors, prevalence=0.2)),
    "harm, 2 sessions in a row per subject": Scenario(Harm(common_errors, visits=2)),
    "harm, 5 sessions in a row per subject": Scenario(Harm(common_errors, visits=5)),
    "divergence, 3 sessions in a row per subject": Scenario(divergence),
    "novelty, unfamiliar sessions": Scenario(unfamiliar, tests=2),
    "novelty, shifted inputs": Scenario(shifted_stats, tests=2),
    "mismatch": Scenario(mismatch),
    "coverage": Scenario(coverage, step=1),
}


def share_within_budget(scenario, size, references=400, budgets=30, seed=0):
    """The share of references with no more false alarms than the budget allows, over that many budgets."""
    rng = np.random.default_rng([seed, size])
    steps = np.array([scenario.evidence(rng, size) for _ in range(references)], np.float32)
    allowed_every = BUDGET * scenario.tests // scenario.step
    detector = Detector.fresh(np.full(references, allowed_every))
    alarms = np.zeros(references)
    for step in rng.integers(steps.shape[1], size=budgets * allowed_every):
        raised = detector.advance(steps[:, step])
        alarms += raised
        detector.restart(raised)
    return float(np.mean(alarms <= budgets))


if __name__ == "__main__":
    print("| Scenario | " + " | ".join(f"{size:,} sessions" for size in REFERENCE_SIZES) + " |")
    print("| --- " * (len(REFERENCE_SIZES) + 1) + "|")
    for name, scenario in SCENARIOS.items():
        shares = (share_within_budget(scenario, size) for size in REFERENCE_SIZES)
        print(f"| {name} | " + " | ".join(f"{share:.0%}" for share in shares) + " |", flush=True)
