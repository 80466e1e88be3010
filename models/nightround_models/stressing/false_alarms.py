"""Counts the alarms of simulated clinics in which nothing is wrong."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv

from nightround.alarms import ALARMS
from nightround.stats.arrays import Ints
from nightround_models import progress
from nightround_models.dataset import number_in_order
from nightround_models.stressing.bench import Bench

CLINICS = 20
SESSIONS_PER_CLINIC = 5000
CONFIDENCE = 0.95


@dataclass(frozen=True)
class FalseAlarms:
    alarm: str
    count: int
    sessions: int
    """Watched, up to each clinic's first alarm of this name."""
    rate: float
    low: float
    high: float
    """The three are alarms per session."""

    @classmethod
    def of(cls, alarm: str, count: int, sessions: int) -> "FalseAlarms":
        """With the exact interval for a Poisson count."""
        tail = (1 - CONFIDENCE) / 2
        low, high = gammaincinv(count, tail) if count else 0.0, gammaincinv(count + 1, 1 - tail)
        return cls(alarm, count, sessions, count / sessions, float(low) / sessions, float(high) / sessions)


def replayable_alarms() -> list[str]:
    return [alarm.name for alarm in ALARMS if alarm.from_inputs]


def measure_false_alarms(bench: Bench) -> list[FalseAlarms]:
    rng, (_, scored) = np.random.default_rng(bench.seed), bench.unaltered
    subject = number_in_order(bench.data.subject[bench.first_rows])
    clinics = [
        bench.replay(scored, healthy_stream(subject, rng)).alarms
        for _ in progress.track(range(CLINICS), "Counting false alarms", unit="clinic")
    ]
    return [
        FalseAlarms.of(
            alarm,
            count=sum(alarm in raised for raised in clinics),
            sessions=sum(raised.get(alarm, SESSIONS_PER_CLINIC) for raised in clinics),
        )
        for alarm in replayable_alarms()
    ]


def healthy_stream(subject: Ints, rng: np.random.Generator) -> Ints:
    """One clinic's sessions, with a subject's in a row.

    Its subjects are weighted at random (the Bayesian bootstrap), so that it differs from these data about
    as much as the population that they were drawn from does.
    """
    sizes = np.bincount(subject)
    sessions = np.split(np.argsort(subject, kind="stable"), np.cumsum(sizes)[:-1])
    visitors = rng.choice(len(sizes), SESSIONS_PER_CLINIC, p=rng.dirichlet(np.ones(len(sizes))))
    enough = np.searchsorted(np.cumsum(sizes[visitors]), SESSIONS_PER_CLINIC) + 1
    return np.concatenate([sessions[each] for each in visitors[:enough]])[:SESSIONS_PER_CLINIC]
