"""What a paper code says, in natural units."""

from dataclasses import dataclass
from typing import Literal

from nightround.vocabulary import AlarmName, Direction, Level, MeasureKind

Bound = Literal["at least", "at most"]

# The order of each of these is part of the format, whatever becomes of the vocabulary.
LEVELS = tuple(map(Level, ("OK", "WATCH", "ALERT", "UNKNOWN")))
ALARMS = tuple(map(AlarmName, ("mismatch", "harm", "calibration", "divergence", "novelty", "coverage")))
RATE_KINDS = tuple(map(MeasureKind, ("error", "sensitivity", "specificity")))
DIRECTIONS = tuple(map(Direction, ("above", "below", "more variable", "flatter", "missing")))
VERDICTS = ("not assessable", "reliable", "mixed")
SUDO_RANGES = 10


@dataclass(frozen=True, kw_only=True)
class Reading:
    """None, or NaN, stands for unknown. Indexes count from 0."""

    device: int = 0
    """The maker's number for the device; 0 is unassigned."""
    bundle_tag: str = "0000"
    serial: int = 0
    level: Level = Level.UNKNOWN
    running: bool = False
    alarms: tuple[AlarmName, ...] = ()
    acknowledged: tuple[AlarmName, ...] = ()
    """Alarms that were raised and acknowledged. One that is raised again travels in `alarms` alone."""
    sessions: int = 0
    dropped_share: float = 0.0

    measure: int = 0
    """Which of the bundle's measures is worst."""
    kind: MeasureKind = MeasureKind.ERROR
    absolute: bool = False
    """Whether the errors are in the target's unit, rather than rates."""
    limit: float | None = None
    reference_error: float | None = None
    """Given if and only if `limit` is."""
    estimated_error: float | None = None
    error_low: float | None = None
    error_high: float | None = None
    observed_error: float | None = None
    """From late outcomes, in the unit of `limit`. Without a limit it is left out."""

    divergence: float | None = None
    """As a multiple of the reference's."""
    unfamiliar_share: float | None = None
    suspect: int | None = None
    direction: Direction | None = None
    """Given if and only if `suspect` is."""
    sudo: tuple[str, ...] = ("not assessable",) * SUDO_RANGES
    slope: float | None = None
    intercept: float | None = None
    group: int | None = None
    group_rise: float | None = None
    """The worst subgroup's error above its reference, in tolerances: 1 is at the limit."""
