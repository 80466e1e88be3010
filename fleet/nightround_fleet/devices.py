"""Where each device stands, and how much it needs attention."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from functools import cached_property

from nightround.report.code import Decoded, decode
from nightround.vocabulary import AlarmName, Level
from nightround_fleet.flags import Flag
from nightround_fleet.records import Entry

_LEVELS_WORST_FIRST = (Level.ALERT, Level.WATCH, Level.UNKNOWN, Level.OK)


class Concern(StrEnum):
    """Most urgent first."""

    ALERT = "ALERT"
    WATCH = "WATCH"
    RISEN = "RISEN"
    UNKNOWN = "UNKNOWN"
    FLAGGED = "FLAGGED"
    OVERDUE = "OVERDUE"
    OK = "OK"


_URGENCY = {concern: place for place, concern in enumerate(Concern)}


def _worst_first(entry: Entry) -> tuple[int, float]:
    return _LEVELS_WORST_FIRST.index(entry.level), -(entry.rise or 0)


@dataclass(frozen=True)
class Device:
    number: int
    """0 stands for all of a site's devices that have no number."""
    site: str
    entries: Sequence[Entry]
    """In the order of the visits. Empty for a device that is assigned but has sent no code."""
    flags: Sequence[Flag]
    """Of the last entry."""
    due: date
    days_overdue: int

    @cached_property
    def entry(self) -> Entry | None:
        """The last visit's. Where it is in doubt which code is current, a better one never hides a worse."""
        candidates = self.entries[-1:]
        if not self.number:
            candidates = [entry for entry in self.entries if entry.visited == self.entries[-1].visited]
        elif any(flag.kind != "unassigned" for flag in self.flags):
            candidates = self.entries[-2:]
        return min(reversed(candidates), key=_worst_first, default=None)

    @cached_property
    def decoded(self) -> Decoded | None:
        return decode(self.entry.code) if self.entry else None

    @property
    def rise(self) -> float | None:
        return self.entry.rise if self.entry else None

    @cached_property
    def has_risen(self) -> bool:
        """An alarm says so, or the estimate is over the limit, or past halfway and clear of the reference."""
        if not self.entry:
            return False
        if {AlarmName.HARM, AlarmName.CALIBRATION}.intersection(self.entry.alarms.split()):
            return True
        rise, least = self.rise or 0, self.entry.in_tolerances(self.entry.error_low) or 0
        return rise > 1 or (rise > 0.5 and least > 0)

    @property
    def has_alarm(self) -> bool:
        return bool(self.entry and self.entry.alarms)

    @cached_property
    def concerns(self) -> list[Concern]:
        level = Concern(self.entry.level) if self.entry else Concern.UNKNOWN
        applies = {
            level: level is not Concern.OK,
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
