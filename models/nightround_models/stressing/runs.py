"""Tries one shift: what it does to the true metrics, and what the monitor makes of it."""

import zlib
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

import numpy as np

from nightround.alarms import ALARMS
from nightround.bundle.metric_spec import MetricSpec
from nightround.vocabulary import Level
from nightround_models.building.power import HORIZON
from nightround_models.replaying import Replayed
from nightround_models.stressing.bench import Bench
from nightround_models.stressing.shift import FEWEST_SESSIONS, DataShift, ShiftKind

RUNS = 5
RELIABLY = 4  # of the runs
FEWEST_POOLS = 9
HARMFUL_REFUSALS = 0.1  # the share of sessions that the model gives no answer for

Value = TypeVar("Value")


class ShiftVerdict(StrEnum):
    CAUGHT = "caught"
    WARNED = "warned"
    MISSED = "missed"
    EARLY = "early"
    """An alert on a shift whose harm is less than the tolerance, but more than half of it."""
    NEEDLESS = "needless"
    TOLERATED = "tolerated"


@dataclass(frozen=True)
class MetricFigures:
    """Of one tolerance of the risk file, as values of its own metric."""

    measure: int
    """Its place among the bundle's metrics."""
    kind: str
    true: float | None = None
    """None where the certified model answers too few sessions."""
    rise: float | None = None
    """How much worse than the reference the true value is, in tolerances."""
    estimate: float | None = None
    """That of the median run. None where no session could be verified."""
    estimated_rise: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def covered(self) -> bool:
        if self.low is None or self.true is None or self.high is None:
            return False
        return self.low <= self.true <= self.high


@dataclass(frozen=True)
class AlarmDelay:
    runs: int
    sessions: int
    """Until the alarm: the median of the runs that raised it."""


@dataclass(frozen=True)
class ShiftResult:
    kind: ShiftKind
    label: str
    sessions: int
    """How many distinct sessions, equally weighted, the true figures are worth."""
    refused: float
    """The share of sessions for which the model gave no usable answer."""
    figures: list[MetricFigures]
    """The largest true rise first."""
    trusted: bool
    """False where the screen mostly said that the estimate cannot be trusted."""
    verdict: ShiftVerdict
    alert: AlarmDelay | None
    """The first alarm at the level ALERT."""
    alarms: dict[str, AlarmDelay]
    group: str | None
    """The subgroup that an ALERT most often named, where it did not hold for everyone."""
    suspect: str | int | None
    direction: str | None
    culprit: str | int | None

    @property
    def name(self) -> str:
        return f"{self.kind.title} ({self.label})"

    @property
    def worst(self) -> MetricFigures:
        return self.figures[0]

    @property
    def harmful(self) -> bool:
        return self.verdict in (ShiftVerdict.CAUGHT, ShiftVerdict.WARNED, ShiftVerdict.MISSED)

    @property
    def beyond_verifiers(self) -> bool:
        """It is harmful, yet the estimate stays within the limit, and shows less than half of the harm."""
        rise, estimated = self.worst.rise, self.worst.estimated_rise
        return rise is not None and estimated is not None and rise >= 1 and estimated < min(1, rise / 2)


def stream_length(bench: Bench) -> int:
    return max(HORIZON, FEWEST_POOLS * bench.manifest.pool)


def try_shift(bench: Bench, shift: DataShift) -> ShiftResult:
    # Seeded by name, so that trying more shifts leaves the figures of the others as they were.
    rng = np.random.default_rng([bench.seed, zlib.crc32(f"{shift.kind.title} {shift.label}".encode())])
    if shift.alter:
        inputs = shift.alter(bench.data.inputs, rng)
        scored = bench.score(inputs, answers := bench.answer(inputs))
    else:
        answers, scored = bench.unaltered
    weights = np.ones(len(scored)) if shift.weights is None else shift.weights
    chance, length = weights / weights.sum(), stream_length(bench)
    runs = [bench.replay(scored, rng.choice(len(chance), length, p=chance)) for _ in range(RUNS)]

    answered = bench.answered(answers)
    refused = float(chance[~answered].sum())
    truth = bench.true_shortfalls(answers, shift) if answered.sum() >= FEWEST_SESSIONS else None
    figures = [
        _figures(index, metric, truth[index] if truth else None, runs)
        for index, metric in enumerate(bench.manifest.metrics)
    ]
    figures.sort(key=lambda each: -(each.rise or 0))
    alarms = [alarm for run in runs for alarm in run.summary.alarms]
    alerts = [[alarm.session for alarm in run.raised if alarm.level is Level.ALERT] for run in runs]
    alert = _delay([min(sessions) for sessions in alerts if sessions])
    delays = {
        kind.name: _delay([each.session for each in alarms if each.name == kind.name]) for kind in ALARMS
    }
    suspect, direction = _commonest(
        [(run.suspect, run.direction) for run in runs if run.suspect is not None]
    ) or (None, None)
    rise = None if refused >= HARMFUL_REFUSALS else figures[0].rise
    return ShiftResult(
        kind=shift.kind,
        label=shift.label,
        sessions=round(1 / (chance @ chance)),
        refused=refused,
        figures=figures,
        trusted=sum(bool(run.whole and not run.whole.trusted) for run in runs) < RUNS / 2,
        verdict=judge(rise, alert.runs if alert else 0, sum(bool(run.alarms) for run in runs)),
        alert=alert,
        alarms={name: delay for name, delay in delays.items() if delay},
        group=_commonest(
            [
                str(each.group.name) if each.group else None
                for each in alarms
                if ALARMS[each.name].per_subgroup
            ]
        ),
        suspect=suspect,
        direction=direction,
        culprit=shift.culprit,
    )


def judge(rise: float | None, alerted_runs: int, alarmed_runs: int) -> ShiftVerdict:
    """A model that gives no answer is as harmful as one that gives a wrong one."""
    if rise is None or rise >= 1:
        if alerted_runs >= RELIABLY:
            return ShiftVerdict.CAUGHT
        return ShiftVerdict.WARNED if alarmed_runs >= RELIABLY else ShiftVerdict.MISSED
    if alerted_runs <= RUNS - RELIABLY:
        return ShiftVerdict.TOLERATED
    return ShiftVerdict.EARLY if rise > 0.5 else ShiftVerdict.NEEDLESS


def _figures(index: int, metric: MetricSpec, shortfall: float | None, runs: list[Replayed]) -> MetricFigures:
    found = {}
    if shortfall is not None:
        found["true"] = metric.metric.value(shortfall)
        found["rise"] = round((shortfall - metric.reference) / metric.tolerance, 9)
    estimates = [each for run in runs if run.whole for each in run.whole.estimates if each.index == index]
    if estimates:
        median = sorted(estimates, key=lambda each: each.rise)[len(estimates) // 2]
        found |= {
            "estimate": median.value,
            "estimated_rise": median.rise,
            "low": median.low,
            "high": median.high,
        }
    return MetricFigures(index, metric.kind, **found)


def _delay(sessions: list[int]) -> AlarmDelay | None:
    return AlarmDelay(len(sessions), sorted(sessions)[len(sessions) // 2]) if sessions else None


def _commonest(values: list[Value]) -> Value | None:
    return Counter(values).most_common(1)[0][0] if values else None
