"""Tries one shift: what it does to the true error, and what the monitor makes of it."""

import zlib
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

import numpy as np

from nightround.bundle.manifest import MetricSpec
from nightround.vocabulary import AlarmName, Level
from nightround_models.building.power import HORIZON
from nightround_models.replay import Replayed
from nightround_models.stressing.bench import Bench
from nightround_models.stressing.shift import Kind, Shift

RUNS = 5
RELIABLY = 4  # of the runs
FEWEST_POOLS = 9

Value = TypeVar("Value")


class Verdict(StrEnum):
    CAUGHT = "caught"
    WARNED = "warned"
    MISSED = "missed"
    EARLY = "early"
    """An alert on a shift whose harm is less than the tolerance, but more than half of it."""
    NEEDLESS = "needless"
    TOLERATED = "tolerated"


@dataclass(frozen=True)
class Figures:
    """Of one tolerance of the risk file, in its own unit."""

    measure: int
    true: float | None
    """None where the certified model fails, or gives no number."""
    rise: float | None
    """Of the true value above the reference, in tolerances."""
    estimate: float | None
    """That of the median run. None where no session could be verified."""
    low: float | None
    high: float | None

    @property
    def covered(self) -> bool:
        if self.low is None or self.true is None or self.high is None:
            return False
        return self.low <= self.true <= self.high


@dataclass(frozen=True)
class Raised:
    runs: int
    sessions: int
    """Until the alarm: the median of the runs that raised it."""


@dataclass(frozen=True)
class Result:
    kind: Kind
    label: str
    sessions: int
    """How many distinct sessions, equally weighted, the true figures are worth."""
    figures: list[Figures]
    """The largest true rise first."""
    verdict: Verdict
    alert: Raised | None
    """The first alarm at the level ALERT."""
    alarms: dict[AlarmName, Raised]
    group: str | None
    """The subgroup that `harm` most often named, where it did not hold for everyone."""
    suspect: str | int | None
    culprit: str | int | None

    @property
    def name(self) -> str:
        return f"{self.kind.title} ({self.label})"

    @property
    def harmful(self) -> bool:
        return self.verdict in (Verdict.CAUGHT, Verdict.WARNED, Verdict.MISSED)


def stream_length(bench: Bench) -> int:
    return max(HORIZON, FEWEST_POOLS * bench.manifest.pool)


def try_shift(bench: Bench, shift: Shift) -> Result:
    # Seeded by name, so that trying more shifts leaves the figures of the others as they were.
    rng = np.random.default_rng([bench.seed, zlib.crc32(f"{shift.kind.title} {shift.label}".encode())])
    if shift.alter:
        inputs = shift.alter(bench.data.inputs, rng)
        answers, scored = bench.answers(inputs), bench.score(inputs)
    else:
        answers, scored = bench.unaltered
    weights = np.ones(len(scored)) if shift.weights is None else shift.weights
    chance = weights / weights.sum()
    runs = [
        bench.replay(scored, rng.choice(len(chance), stream_length(bench), p=chance)) for _ in range(RUNS)
    ]

    truth = bench.true_rates(answers, shift) if answers else None
    figures = [
        _figures(index, measure, truth[index] if truth else None, runs)
        for index, measure in enumerate(bench.manifest.metrics)
    ]
    figures.sort(key=lambda each: -(each.rise or 0))
    alarms = [alarm for run in runs for alarm in run.summary.alarms]
    alert = _raised([min(found) for run in runs if (found := _alert_sessions(run))])
    by_name = {name: _raised([alarm.session for alarm in alarms if alarm.name is name]) for name in AlarmName}
    return Result(
        kind=shift.kind,
        label=shift.label,
        sessions=round(1 / (chance @ chance)),
        figures=figures,
        verdict=judge(figures[0].rise, alert.runs if alert else 0, sum(bool(run.alarms) for run in runs)),
        alert=alert,
        alarms={name: raised for name, raised in by_name.items() if raised},
        group=_commonest(
            [str(a.group.name) if a.group else None for a in alarms if a.name is AlarmName.HARM]
        ),
        suspect=_commonest(
            [alarm.suspect.name for alarm in alarms if alarm.name is AlarmName.NOVELTY and alarm.suspect]
        ),
        culprit=shift.culprit,
    )


def judge(rise: float | None, alerted_runs: int, alarmed_runs: int) -> Verdict:
    """A model that gives no answer is as harmful as one that gives a wrong one."""
    if rise is None or rise >= 1:
        if alerted_runs >= RELIABLY:
            return Verdict.CAUGHT
        return Verdict.WARNED if alarmed_runs >= RELIABLY else Verdict.MISSED
    if alerted_runs <= RUNS - RELIABLY:
        return Verdict.TOLERATED
    return Verdict.EARLY if rise > 0.5 else Verdict.NEEDLESS


def _figures(index: int, measure: MetricSpec, true: float | None, runs: list[Replayed]) -> Figures:
    rise = None if true is None else round((true - measure.reference) / measure.tolerance, 9)
    estimates = sorted(
        (each for run in runs if run.whole for each in run.whole.estimates if each.index == index),
        key=lambda each: each.value,
    )
    if not estimates:
        return Figures(index, true, rise, None, None, None)
    median = estimates[len(estimates) // 2]
    return Figures(index, true, rise, median.value, median.low, median.high)


def _alert_sessions(run: Replayed) -> list[int]:
    return [alarm.session for alarm in run.raised if alarm.level is Level.ALERT]


def _raised(sessions: list[int]) -> Raised | None:
    return Raised(len(sessions), sorted(sessions)[len(sessions) // 2]) if sessions else None


def _commonest(values: list[Value]) -> Value | None:
    return Counter(values).most_common(1)[0][0] if values else None
