"""What a bundle's alarms can detect, found by playing faulty copies of its typical sessions against them."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nightround.alarms.harm import HarmAlarm
from nightround.alarms.predictions import PredictionsAlarm
from nightround.bundle.load import Bundle
from nightround.stats.alarms import Detector
from nightround.stats.arrays import Floats
from nightround.stats.scores import Scores
from nightround.stats.tally import Layout, Pools

HORIZON = 1000  # sessions
LOST_CLASS_HORIZON = 10_000
RUNS = 101
RISES = np.round([*np.arange(0.55, 6, 0.05), *np.geomspace(6, 100, 30)], 2)  # tolerances


@dataclass(frozen=True)
class Detection:
    rise: float
    """Of the estimated shortfall, in the metric's own unit."""
    sessions: int | None
    """The median until the alarm, or None if it is beyond the horizon."""


@dataclass(frozen=True)
class Power:
    smallest: Detection | None
    one_tolerance: Detection
    two_tolerances: Detection


def harm_power(bundle: Bundle, index: int) -> Power:
    spec, alarm = bundle.manifest.metrics[index], HarmAlarm(bundle, None, np.random.default_rng(0))
    room = bundle.manifest.outputs[bundle.manifest.output_index(spec.output)].task.max_loss - spec.reference

    def detection(tolerances: float) -> Detection:
        rise = tolerances * spec.tolerance
        return Detection(rise, _harm_delay(alarm, index, rise) if rise <= room else None)

    rises = RISES[RISES * spec.tolerance <= room].tolist()
    first = bisect_left(rises, True, key=lambda tolerances: detection(tolerances).sessions is not None)
    return Power(detection(rises[first]) if first < len(rises) else None, detection(1), detection(2))


def lost_class_delay(bundle: Bundle, output: int) -> tuple[str, int | None] | None:
    """The class that `predictions` is slowest to miss, and after how many sessions without it, if ever."""
    shares, pool = bundle.statistics.scales.answer_shares, bundle.manifest.pool
    if not shares or not len(own := np.flatnonzero((shares.output == output) & np.isnan(shares.cut))):
        return None
    answer, alarm = own[shares.least[own].argmin()], PredictionsAlarm(bundle, None, np.random.default_rng(0))
    layout, sessions = Layout({"answers": shares.cut.shape}), np.array([pool])
    none = Pools(sessions, 0 * sessions, np.zeros((1, layout.width)), shares.least, layout)
    returns = alarm.log_returns(none)[:, answer]
    name = bundle.manifest.outputs[output].task.part_names[shares.part[answer]]
    return name, _median_delay(lambda: returns, alarm.detector.thresholds[[answer]], pool, LOST_CLASS_HORIZON)


def _harm_delay(alarm: HarmAlarm, index: int, rise: float) -> int | None:
    baseline, pool, rng = alarm.baseline, alarm.manifest.pool, np.random.default_rng(0)
    usual = baseline.decoys
    rate = usual.risk[:, index].sum() / max(usual.at_risk[:, index].sum(), 1e-12)
    wanted = baseline.risk[index] + rise
    if alarm.manifest.metrics[index].metric.counts_everyone:
        # Scaled rather than shifted, since a fault makes the estimate more variable too.
        faulty, share = replace(usual, risk=usual.risk * wanted / max(rate, 1e-12)), 1.0
    else:
        # Some sessions are answered wrongly, and no more are at risk than before.
        faulty, share = replace(usual, risk=usual.at_risk), (wanted - rate) / max(1 - rate, 1e-12)
    table = np.vstack([_row_per_session(alarm, each, index) for each in (usual, faulty)])

    def returns() -> Floats:
        rows = rng.integers(len(usual), size=(pool, RUNS)) + len(usual) * (rng.random((pool, RUNS)) < share)
        sums = table[rows].sum(axis=0)
        return np.column_stack([alarm.bet_on_mean(sums[:, :1], pool)[:, index], sums[:, 1:]])

    return _median_delay(returns, np.full(RUNS, alarm.detector.thresholds[index]), pool, HORIZON)


def _row_per_session(alarm: HarmAlarm, scores: Scores, index: int) -> Floats:
    return np.column_stack(
        [alarm.excess(scores.risk, scores.at_risk)[:, index], alarm.evidence(scores)[:, index]]
    )


def _median_delay(returns: Callable[[], Floats], thresholds: Floats, pool: int, horizon: int) -> int | None:
    """`returns` gives the next pool's log returns, (runs, stakes)."""
    detector, raised = Detector.fresh(thresholds), np.zeros(len(thresholds), bool)
    for pools in range(1, max(horizon // pool, 9) + 1):
        raised |= detector.advance(returns())
        if raised.mean() >= 0.5:
            return pools * pool
    return None
