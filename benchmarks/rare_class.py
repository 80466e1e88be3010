"""`predictions` on a disease that 2% of patients have: how soon it misses the class, and its false alarms.

Each row draws many references, and runs the device's alarm on a long stream for each.
Run: python -m benchmarks.rare_class
"""

import tempfile
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from nightround.alarms.predictions import PredictionsAlarm
from nightround.stats.tally import Layout, Pools
from nightround_models.building.answer_shares import fit_answer_shares
from tests.support import bundles

POOL, BUDGET, PREVALENCE = 11, 10_000, 0.02
SEPARATION = 2.6  # of the classes' scores; a calibrated model then finds 42% of the positives


def patients(rng, count, prevalence=PREVALENCE):
    """The model's probability, which is calibrated to the reference, and the truth."""
    ill = rng.random(count) < prevalence
    score = rng.normal(SEPARATION * ill)
    return expit(logit(PREVALENCE) + SEPARATION * (score - SEPARATION / 2)), ill.astype(int)


FAULTS = {
    "every probability falls tenfold and stays below 0.5": lambda p: np.minimum(p / 10, 0.49),
    "no probability passes 0.49, and nothing else changes": lambda p: np.minimum(p, 0.49),
}


class Device:
    def __init__(self, bundle, rng, reference=2000, patients_in_a_pool=POOL):
        self.task, self.rng, self.real = bundle.manifest.outputs[0].task, rng, patients_in_a_pool
        (p, ill), each = patients(rng, reference), np.arange(reference)
        self.shares = fit_answer_shares([self.task], [np.c_[1 - p, p]], [ill], each, each)
        scales = replace(bundle.statistics.scales, answer_shares=self.shares)
        self.alarm = PredictionsAlarm(
            replace(bundle, statistics=replace(bundle.statistics, scales=scales)), None, rng
        )
        self.decoys = self._answers(p)

    def alarms(self, p):
        """The sessions at which it is raised, if each is acknowledged at once."""
        count, decoys = len(p) // self.real, POOL - self.real
        sums = self._answers(p[: count * self.real]).reshape(count, self.real, -1).sum(axis=1)
        sums += self.decoys[self.rng.integers(len(self.decoys), size=(count, decoys))].sum(axis=1)
        sizes = np.full(count, self.real)
        pools = Pools(
            sizes, POOL - sizes, sums, self.decoys.mean(axis=0), Layout({"answers": sums.shape[1:]})
        )
        returns, raised, start = self.alarm.log_returns(pools), [], 0
        while start < count:
            self.alarm.restart()
            if not len(
                trips := np.flatnonzero(
                    self.alarm.detector.scan(returns[start:], sizes[start:] / POOL).any(axis=1)
                )
            ):
                break
            start += trips[0] + 1
            raised.append(start * self.real)
            if len(raised) > len(p) / BUDGET:  # already over budget
                break
        return raised

    def _answers(self, p):
        return self.shares.given([self.task], [np.c_[1 - p, p]])


def delays(bundle, fault, references, **options):
    devices = (Device(bundle, np.random.default_rng(seed), **options) for seed in range(references))
    return np.array([[*each.alarms(fault(patients(each.rng, 3 * BUDGET)[0])), np.inf][0] for each in devices])


def budget_holds(bundle, prevalence, references, budgets=10, **options):
    devices = (Device(bundle, np.random.default_rng(seed), **options) for seed in range(references))
    counts = [len(each.alarms(patients(each.rng, budgets * BUDGET, prevalence)[0])) for each in devices]
    return np.mean(np.array(counts) <= budgets)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        bundle = bundles.build(folder)
        for options in (
            {"reference": 500},
            {"reference": 2000},
            {"patients_in_a_pool": 5},
        ):
            print(options)
            for name, fault in FAULTS.items():
                found = delays(bundle, fault, 40, **options)
                print(f"  {name}: median {np.median(found):.0f}, {np.mean(found <= 1500):.0%} within 1,500")
            for factor in (0.5, 1, 2):
                held = budget_holds(bundle, factor * PREVALENCE, 40, **options)
                print(f"  {factor} times the prevalence: the budget holds for {held:.0%}", flush=True)
