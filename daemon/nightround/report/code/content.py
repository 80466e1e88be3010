"""What a paper code says, in natural units. None, or NaN, stands for unknown. Indexes count from 0."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from nightround.vocabulary import Level

Bound = Literal["at least", "at most"]

OTHER = "other"
"""What a code says for an alarm, metric, direction or reason that its format has no number for."""
VERDICTS = ("not assessable", "reliable", "mixed")
SUDO_RANGES = 10
NO_SUDO = (VERDICTS[0],) * SUDO_RANGES


class CodedTotals(NamedTuple):
    """Over an installation's life, as is `Reading.sessions`. Two codes give what happened between them."""

    installation: int = 0
    """A random mark, renewed when the device's database is new, restored or cloned."""
    release: str = "0.0"
    dropped: int = 0
    days: int = 0
    """On how many days the monitor has run."""
    blind_days: int = 0
    rise_sum: float = 0.0
    """Over the verified sessions, the estimated rise of the bundle's first metric, in tolerances."""


class CodedEpisode(NamedTuple):
    first_session: int
    """Counted from 1, over the sessions verified and dropped."""
    sessions: int
    days_ago: int = 0
    """On how many days the monitor has run since it began."""
    peak_rise: float = 0.0
    """In tolerances: 0 is the reference and 1 the limit."""
    alarm: str = OTHER
    """The most serious one that it raised."""
    level: Level = Level.WATCH
    state: str = "open"
    suspect: int | None = None
    direction: str | None = None
    group: int | None = None
    """The subgroup that it concerns. A code has room for it only where there is no suspect."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    device: int = 0
    """The maker's number for the device; 0 is unassigned."""
    bundle_tag: str = "0000"
    serial: int = 0
    level: Level = Level.UNKNOWN
    reason: str | None = None
    """Why the level is not OK, where no alarm says so."""
    running: bool = False
    alarms: tuple[str, ...] = ()
    acknowledged: tuple[str, ...] = ()
    """Alarms that were raised and acknowledged. One that is raised again travels in `alarms` alone."""
    sessions: int = 0
    dropped_share: float = 0.0

    measure: int = 0
    """Which of the bundle's metrics is worst."""
    kind: str = "error"
    """That metric's name. Where higher is better, the errors below are its shortfall from 1."""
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
    direction: str | None = None
    """Given if and only if `suspect` is."""
    sudo: tuple[str, ...] = NO_SUDO
    slope: float | None = None
    intercept: float | None = None
    group: int | None = None
    group_rise: float | None = None
    """The worst subgroup's error above its reference, in tolerances: 1 is at the limit."""

    totals: CodedTotals | None = None
    """With them a reading is written in version 2, and without them in version 1."""
    episodes: tuple[CodedEpisode, ...] = ()
    """The latest, oldest first."""
    episode_count: int = 0
    """How many the installation has had in all."""

    def in_tolerances(self, error: float | None) -> float | None:
        """0 is the reference and 1 the limit, so that different models and metrics can be compared."""
        if error is None or self.reference_error is None or self.limit is None:
            return None
        return (error - self.reference_error) / (self.limit - self.reference_error)

    @property
    def rise(self) -> float | None:
        return self.in_tolerances(self.estimated_error)
