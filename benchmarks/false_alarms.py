"""How often each alarm is raised in error when the truth sits at the very edge of what it must tolerate.

Each scenario draws many references, fits the device's own baseline to each, and runs the device's own pools
and alarm over a long stream. Run: python -m benchmarks.false_alarms
"""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nightround.alarms.divergence import DIVERGENCE_MULTIPLE
from nightround.alarms.mismatch import MISMATCHED
from nightround.alarms.novelty import CHANNEL_SHIFT
from nightround.engine.everyone import Everyone
from nightround.stats.baseline import UNFAMILIAR_SHARE
from nightround_models.building.baseline import EXTRA_UNFAMILIAR, fit_baseline
from tests.support import bundles

BUDGET = 10_000  # sessions between false alarms
REFERENCE_SIZES = (60, 200, 2000)
AT_A_TIME = 2200  # sessions; an alarm is acknowledged after each such stretch
TOLERANCE = 0.05


def latent(rng, count, visits):
    """A standard normal per session. A subject's sessions come in a row and correlate at one half."""
    subject = np.arange(count) // visits
    return (rng.normal(size=subject[-1] + 1)[subject] + rng.normal(size=count))[:, np.newaxis] / np.sqrt(2)


def common_errors(z):
    return 1 / (1 + np.exp(1.5 - z))


def rare_errors(z):
    return 1 / (1 + np.exp(4.5 - 2 * z))


def absolute_errors(z):
    return 0.12 * np.exp(z / 2)


def true_mean(shape):
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    return weights @ shape(nodes) / weights.sum()


# Each of these gives some scores of the reference or, `at_edge`, of the field.


def harm(shape, prevalence=1):
    def draw(rng, z, at_edge):
        at_risk = rng.beta(prevalence, 1 - prevalence, z.shape) if prevalence < 1 else np.ones_like(z)
        return {
            "risk": at_risk * shape(z) * (1 + at_edge * TOLERANCE / 2 / true_mean(shape)),
            "at_risk": at_risk,
        }

    return draw


def divergence(_rng, z, at_edge):
    return {"divergence": rare_errors(z) * DIVERGENCE_MULTIPLE**at_edge}


def unfamiliar(rng, z, at_edge):
    return {"unfamiliar": 1.0 * (rng.random(len(z)) < UNFAMILIAR_SHARE + at_edge * EXTRA_UNFAMILIAR)}


def shifted_inputs(rng, z, at_edge):
    return {"channel_stats": rng.normal(at_edge * CHANNEL_SHIFT, 1, (len(z), 3, 4))}


def narrower_inputs(rng, z, at_edge):
    return {"channel_stats": rng.normal(0, 0.5**at_edge, (len(z), 3, 4))}


def mismatch(rng, z, at_edge):
    return {"mismatch": 1.0 * (rng.random(len(z)) < at_edge * MISMATCHED)}


@dataclass(frozen=True)
class Scenario:
    alarm: str
    draw: Callable
    visits: int = 1
    pool: int = 11
    """Fewer are topped up with decoys."""


SCENARIOS = {
    "harm, error near 22%": Scenario("harm", harm(common_errors)),
    "harm, error near 4%": Scenario("harm", harm(rare_errors)),
    "harm, regression": Scenario("harm", harm(absolute_errors)),
    "harm, sensitivity at 20% prevalence": Scenario("harm", harm(common_errors, prevalence=0.2)),
    "harm, 5 sessions in a row per subject": Scenario("harm", harm(common_errors), visits=5),
    "harm, error near 4%, pools of 5 with decoys": Scenario("harm", harm(rare_errors), pool=5),
    "harm, error near 22%, pools of 1 with decoys": Scenario("harm", harm(common_errors), pool=1),
    "divergence, 3 sessions in a row per subject": Scenario("divergence", divergence, visits=3),
    "novelty, unfamiliar sessions": Scenario("novelty", unfamiliar),
    "novelty, every input shifted": Scenario("novelty", shifted_inputs),
    "novelty, every input shifted, pools of 1": Scenario("novelty", shifted_inputs, pool=1),
    "novelty, every input half as variable": Scenario("novelty", narrower_inputs),
    "mismatch": Scenario("mismatch", mismatch),
}


class SmallPools(Everyone):
    def seal_all(self, sessions, size):
        starts = np.arange(0, len(sessions), size)
        return self._close(sessions, starts, starts)


def share_within_budget(bundle, scenario, size, references=100, budgets=5):
    """The share of references with no more false alarms than the budget allows, over that many budgets."""
    rng = np.random.default_rng(size)
    typical = bundle.statistics.baselines[0].decoys
    plain = replace(typical[np.arange(AT_A_TIME) % len(typical)], channel_stats=np.zeros((AT_A_TIME, 3, 4)))

    def sessions(count, at_edge):
        return replace(plain[:count], **scenario.draw(rng, latent(rng, count, scenario.visits), at_edge))

    def false_alarms():
        baseline = fit_baseline(
            sessions(size, at_edge=False),
            np.arange(size) // scenario.visits,
            tolerances=np.array([TOLERANCE]),
            least_risk=np.zeros(1),
            least_divergence=np.full(1, 1e-9),
            harm_tests=1,
            rng=rng,
        )
        fitted = replace(bundle, statistics=replace(bundle.statistics, baselines=[baseline]))
        cohort, count = SmallPools(fitted, rng), 0
        for _ in range(-(-budgets * BUDGET // AT_A_TIME)):
            if (
                cohort.seal_all(sessions(AT_A_TIME, at_edge=True), scenario.pool)
                .judgements[scenario.alarm]
                .raised
            ):
                cohort.alarms[scenario.alarm].restart()
                count += 1
        return count

    return float(np.mean([false_alarms() <= budgets for _ in range(references)]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        ward = bundles.build(folder)
    print("| Reference sessions | " + " | ".join(f"{size:,}" for size in REFERENCE_SIZES) + " |")
    for name, scenario in SCENARIOS.items():
        references = 20 * min(scenario.pool, 5)
        shares = (share_within_budget(ward, scenario, size, references) for size in REFERENCE_SIZES)
        print(f"| {name} | " + " | ".join(f"{share:.0%}" for share in shares) + " |", flush=True)
