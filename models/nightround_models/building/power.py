"""What a bundle's `harm` alarm can detect, found by playing raised copies of the reference against it."""

from dataclasses import dataclass, replace

import numpy as np

from nightround.bundle.load import Bundle
from nightround.engine.engine import Engine
from nightround.stats.alarms import Detector

HORIZON = 1000  # sessions
RUNS = 101
RISES = np.round([*np.arange(0.55, 6, 0.05), *np.geomspace(6, 100, 30)], 2)  # tolerances


@dataclass(frozen=True)
class Detection:
    rise: float
    """Of the estimate, in the measure's own unit."""
    sessions: int | None
    """The median until the alarm, or None if it is beyond the horizon."""


@dataclass(frozen=True)
class Power:
    smallest: Detection | None
    one_tolerance: Detection
    two_tolerances: Detection


def harm_power(bundle: Bundle, measure: int) -> Power:
    tolerance = bundle.manifest.metrics[measure].tolerance
    threshold = Engine(bundle).cohorts[0].detector.thresholds[measure]

    def detection(tolerances: float) -> Detection:
        rise = tolerances * tolerance
        return Detection(rise, _median_delay(bundle, measure, rise, threshold))

    smallest = next((found for found in map(detection, RISES.tolist()) if found.sessions), None)
    return Power(smallest, detection(1), detection(2))


def _median_delay(bundle: Bundle, measure: int, rise: float, threshold: float) -> int | None:
    baseline, pool = bundle.statistics.baselines[0], bundle.manifest.pool
    sessions = baseline.decoys
    # Scaled rather than shifted, since a fault makes the estimate more variable too.
    factor = (baseline.risk + rise) * sessions.at_risk.sum(0) / np.maximum(sessions.risk.sum(0), 1e-12)
    sessions = replace(sessions, risk=sessions.risk * factor)
    evidence = baseline.harm_evidence(sessions)
    rng, detector = np.random.default_rng(0), Detector.fresh(np.full(RUNS, threshold))
    raised = np.zeros(RUNS, bool)
    for pools in range(1, max(HORIZON // pool, 9) + 1):
        rows = rng.integers(len(sessions), size=(pool, RUNS))
        means = sessions.risk[rows].mean(axis=0), sessions.at_risk[rows].mean(axis=0)
        raised |= detector.advance(baseline.harm_return(evidence[rows].sum(axis=0), *means)[:, measure])
        if raised.mean() >= 0.5:
            return pools * pool
    return None
