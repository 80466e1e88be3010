"""Where each device stands, and how much it needs attention."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from nightround.vocabulary import Level
from nightround_fleet.alarm_kinds import alarm_kind
from nightround_fleet.findings import ALARM, LAPSING, DeviceFinding
from nightround_fleet.flags import FlagKind
from nightround_fleet.intervals import DateRange, VisitInterval
from nightround_fleet.records import Entry

DAYS_IN_A_YEAR = 365.25

_LEVELS_WORST_FIRST = (Level.ALERT, Level.WATCH, Level.UNKNOWN, Level.OK)
_BREAKS = (FlagKind.STALE, FlagKind.REPLACED, FlagKind.SHARED, FlagKind.MOVED)


class Concern(StrEnum):
    """Most urgent first."""

    ALERT = "ALERT"
    WATCH = "WATCH"
    EPISODE = "EPISODE"
    RISEN = "RISEN"
    UNKNOWN = "UNKNOWN"
    FLAGGED = "FLAGGED"
    OVERDUE = "OVERDUE"
    OK = "OK"


_URGENCY = {concern: place for place, concern in enumerate(Concern)}


class Stretch(NamedTuple):
    """An interval that touches the period, lies under one bundle, and has a mean."""

    interval: VisitInterval
    rise: float
    sessions: int
    year: float
    has_fault: bool
    """Whether a suspect input explains some of its rise."""


class Exposure(NamedTuple):
    """A device's share of a period. Intervals that cross its ends count in proportion."""

    sessions: int
    dropped: int
    blind_days: int
    off_days: int
    unreported_days: int
    """After the last visit."""


@dataclass(frozen=True, eq=False)
class FleetDevice:
    number: int
    """0 stands for all of a site's devices that have no number."""
    site: str
    period: DateRange
    intervals: Sequence[VisitInterval]
    """In the order of the visits. One after the period tells of its last weeks."""
    findings: Sequence[DeviceFinding]
    """Those that began by the period's end."""
    due: date

    @cached_property
    def entries(self) -> list[Entry]:
        """Up to the period's end. Empty for a device that is assigned but has sent no code."""
        last = self.period.last.isoformat()
        return [interval.entry for interval in self.intervals if interval.entry.visited <= last]

    @property
    def days_overdue(self) -> int:
        return max(0, (self.period.last - self.due).days)

    @cached_property
    def standing(self) -> list[DeviceFinding]:
        """The findings that have not lapsed."""
        last = self.entries[-1] if self.entries else None
        return [each for each in self.findings if each.kind not in LAPSING or last in each.entries]

    @cached_property
    def outstanding(self) -> list[DeviceFinding]:
        return [finding for finding in self.standing if not finding.is_settled]

    @property
    def flags(self) -> list[DeviceFinding]:
        return [finding for finding in self.outstanding if finding.is_flag]

    @cached_property
    def entry(self) -> Entry | None:
        """The last visit's. Where it is in doubt which code is current, a better one never hides a worse."""
        candidates = self.entries[-1:]
        if not self.number:
            candidates = [entry for entry in self.entries if entry.visited == self.entries[-1].visited]
        latest = {entry.installation: entry for entry in self.entries}
        for finding in self.outstanding:
            for interval in finding.intervals if finding.kind in _BREAKS else ():
                if (before := interval.previous) and (mark := before.installation) in latest:
                    candidates.append(before if mark == interval.entry.installation else latest[mark])
        return min(candidates, key=self._worst_first, default=None)

    @property
    def rise(self) -> float | None:
        return self.entry.reading.rise if self.entry else None

    @cached_property
    def has_risen(self) -> bool:
        """An alarm says so, or the estimate is over the limit, or past halfway and clear of the reference."""
        if not self.entry:
            return False
        reading = self.entry.reading
        if any(alarm_kind(name).shows_rise for name in reading.alarms):
            return True
        if reading.alarms and (reading.in_tolerances(reading.observed_error) or 0) > 1:
            return True
        rise, least = self.rise or 0, reading.in_tolerances(reading.error_low) or 0
        return rise > 1 or (rise > 0.5 and least > 0)

    @property
    def has_alarm(self) -> bool:
        return bool(self.entry and self.entry.reading.alarms)

    @property
    def is_investigated(self) -> bool:
        """Whether an alarm is raised, and all that stands behind it has been looked into."""
        alarms = [finding for finding in self.standing if not finding.is_flag]
        return self.has_alarm and bool(alarms) and all(finding.is_settled for finding in alarms)

    @property
    def suspect(self) -> tuple[int | None, str] | None:
        """The input that its alarm names, and which way it moved."""
        reading = self.entry.reading if self.entry else None
        return (reading.suspect, reading.direction) if reading and reading.direction else None

    @cached_property
    def past_episodes(self) -> list[DeviceFinding]:
        """Those that nobody has looked into, and that the device's level no longer shows."""
        alarms = [finding for finding in self.outstanding if not finding.is_flag and finding.kind != ALARM]
        reading = self.entry.reading if self.entry else None
        if not (reading and reading.episodes and reading.episodes[-1].alarm in reading.alarms):
            return alarms
        current = self.entry, len(reading.episodes) - 1
        return [each for each in alarms if not each.episode or current not in each.episode.sightings]

    @cached_property
    def concerns(self) -> list[Concern]:
        level = Concern(self.entry.reading.level) if self.entry else Concern.UNKNOWN
        applies = {
            level: level is not Concern.OK,
            Concern.EPISODE: bool(self.past_episodes),
            Concern.RISEN: self.has_risen and level is not Concern.ALERT,
            Concern.FLAGGED: bool(self.flags),
            Concern.OVERDUE: self.days_overdue > 0,
        }
        return [concern for concern in Concern if applies.get(concern)] or [Concern.OK]

    @property
    def status(self) -> Concern:
        return self.concerns[0]

    @property
    def urgency(self) -> tuple[int, float, float, int]:
        """Sorts the device that most needs attention first."""
        closeness, lateness = -(self.rise or 0), -self.days_overdue
        first, second = (lateness, closeness) if self.status is Concern.OVERDUE else (closeness, lateness)
        return _URGENCY[self.status], first, second, self.number

    @cached_property
    def exposure(self) -> Exposure:
        shares = [(each, share) for each in self.intervals if (share := each.share_in(self.period))]

        def total(name: str) -> int:
            return round(sum(getattr(each, name) * share for each, share in shares))

        last_word = (
            max(self.intervals[-1].entry.day, self.period.first) if self.intervals else self.period.first
        )
        unreported = max(0, (self.period.last - last_word).days)
        counts = (total(name) for name in ("sessions", "dropped", "blind_days", "off_days"))
        return Exposure._make((*counts, unreported))

    @cached_property
    def stretches(self) -> dict[str, list[Stretch]]:
        """By bundle, in the order of their first use."""
        episodes = filter(None, (finding.episode for finding in self.findings))
        faults = [DateRange(each.began, each.ended) for each in episodes if each.coded.direction]
        stretches = defaultdict(list)
        for each in self.intervals:
            if (
                each.share_in(self.period)
                and (tag := each.bundle_tag)
                and (rise := each.mean_rise) is not None
            ):
                has_fault = bool(each.entry.reading.direction) or any(map(each.share_in, faults))
                middle = (each.entry.day.toordinal() - each.days / 2) / DAYS_IN_A_YEAR
                stretches[tag].append(Stretch(each, rise, each.sessions, middle, has_fault))
        return stretches

    def mean_rises(self, *, with_faults: bool = True) -> dict[str, float]:
        """Over the period, by bundle."""
        means = {}
        for tag, stretches in self.stretches.items():
            if kept := [each for each in stretches if with_faults or not each.has_fault]:
                weights = [each.sessions * each.interval.share_in(self.period) for each in kept]
                means[tag] = fmean([each.rise for each in kept], weights)
        return means

    def _worst_first(self, entry: Entry) -> tuple[int, float]:
        """Among equals that show no alarm, the last."""
        reading = entry.reading
        rise = (reading.rise or 0) if reading.alarms or not self.number else float(entry is self.entries[-1])
        return _LEVELS_WORST_FIRST.index(reading.level), -rise
