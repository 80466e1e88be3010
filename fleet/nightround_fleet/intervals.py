"""What happened between two visits to a device, from the difference of their codes' totals."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from operator import attrgetter

from nightround.report.code import CodedTotals, Reading
from nightround.report.code.version1 import MAX_SERIAL
from nightround.report.code.version2 import DAYS
from nightround_fleet.records import Entry
from nightround_fleet.register import Register

UNSEALED_SESSIONS = 11  # a power cut takes the filling pool out of the count
FEWEST_SESSIONS_FOR_A_MEAN = 11
IDLE_AFTER_DAYS = 14  # a clinic that works one day a week may see nobody between two close visits
_ROUNDING = 0.002
_STEPS_IN_A_SUM = 32  # a sum is rounded to one part in this, at worst
_NOTHING = CodedTotals()


@dataclass(frozen=True)
class DateRange:
    first: date
    last: date

    def overlaps(self, start: date, end: date) -> bool:
        return start <= self.last and end >= self.first


@dataclass(slots=True, eq=False)
class VisitInterval:
    """Ends with a visit. Two devices may share a number, so it begins at the same installation's last one."""

    entry: Entry
    previous: Entry | None
    """The last entry with this device number."""
    since: Entry | None
    """The last entry from this installation."""
    is_shared: bool = False
    """Whether codes from another installation come before and after this one, or between it and the last."""

    @property
    def went_back(self) -> bool:
        """Whether the code knows less than the one before it."""
        if not self.since:
            return False
        old, new = self.since.reading, self.entry.reading
        if new.totals:
            fewer = new.sessions < old.sessions * (1 - _ROUNDING) - UNSEALED_SESSIONS
            return fewer or new.episode_count < old.episode_count
        if new.serial <= old.serial and new.serial != MAX_SERIAL and not self.is_unchanged:
            return True
        has_forgotten = not {*old.alarms} <= {*new.alarms, *new.acknowledged}
        return new.bundle_tag == old.bundle_tag and (has_forgotten or new.sessions < old.sessions)

    @property
    def is_unchanged(self) -> bool:
        return self.since is not None and self.since.decoded.code == self.entry.decoded.code

    @property
    def is_replaced(self) -> bool:
        return not (self.since or self.is_shared) and self.previous is not None and self.entry.device != 0

    @property
    def start(self) -> date:
        if self.since:
            return self.since.day
        totals = self.entry.reading.totals or _NOTHING
        begun = self.entry.day - timedelta(days=totals.days)
        return (
            self.previous.day if self.is_replaced and self.previous and self._days_since_previous else begun
        )

    @property
    def days(self) -> int:
        return (self.entry.day - self.start).days

    @property
    def sessions(self) -> int:
        return max(0, self.entry.reading.sessions - self.sessions_before)

    @property
    def sessions_before(self) -> int:
        old, new = self._base, self.entry.reading
        return old.sessions if old and (new.totals or new.bundle_tag == old.bundle_tag) else 0

    @property
    def handled_before(self) -> int:
        """Verified or dropped, which is how episodes count sessions."""
        return self.sessions_before + self._totals[0].dropped

    @property
    def dropped(self) -> int:
        old, new = self._totals
        return max(0, new.dropped - old.dropped)

    @property
    def running_days(self) -> int:
        """Version 1 does not count them."""
        if not (self._base or self.entry.reading).totals:
            return self.days
        old, new = self._totals
        return min(self.days, (new.days - old.days) % DAYS)

    @property
    def is_idle(self) -> bool:
        return (
            not self.sessions
            and self.since is not None
            and (self.is_unchanged or self.days >= IDLE_AFTER_DAYS)
        )

    @property
    def blind_days(self) -> int:
        """On which the monitor could not see, or whose record is lost."""
        if self.is_idle or self.went_back:
            return self.days
        old, new = self._totals
        lost = self.days - self.running_days if self.is_replaced else 0
        return min(self.days, max(0, new.blind_days - old.blind_days) + lost)

    @property
    def off_days(self) -> int:
        """On which the device was off, or its monitor stopped."""
        return 0 if self.is_replaced else self.days - max(self.running_days, self.blind_days)

    @property
    def bundle_tag(self) -> str | None:
        """None where the sessions come from two bundles."""
        old, new = self._base, self.entry.reading
        if not old or old.bundle_tag == new.bundle_tag or not new.totals:
            return new.bundle_tag
        return old.bundle_tag if new.limit is None else None

    @property
    def mean_rise(self) -> float | None:
        """Of the bundle's first metric, in tolerances.

        The last sessions' estimate stands in where there is no sum, or its rounding would swamp the mean.
        """
        reading, sessions, (old, new) = self.entry.reading, self.sessions, self._totals
        if sessions < FEWEST_SESSIONS_FOR_A_MEAN or self.went_back or self.is_replaced:
            return None
        is_fine = abs(old.rise_sum) / _STEPS_IN_A_SUM < sessions / 2  # to half a tolerance
        if reading.totals and (self._base or reading).totals and is_fine:
            return (new.rise_sum - old.rise_sum) / sessions
        return None if reading.measure else reading.rise

    def share_in(self, period: DateRange) -> float:
        """A visit's own day belongs to the interval that it ends."""
        if not (days := self.days):
            return float(period.overlaps(self.entry.day, self.entry.day))
        inside = min(self.entry.day, period.last) - max(self.start, period.first - timedelta(days=1))
        return max(0, inside.days) / days

    def day_of(self, session: int) -> date:
        """As if the sessions were spread evenly."""
        share = (session - self.handled_before) / max(1, self.sessions + self.dropped)
        return self.start + timedelta(days=round(min(max(share, 0), 1) * self.days))

    @property
    def _days_since_previous(self) -> int:
        return (self.entry.day - self.previous.day).days if self.previous else 0

    @property
    def _base(self) -> Reading | None:
        """What the totals are counted from. A database older than the last visit was restored, not new."""
        if self.since:
            return self.since.reading
        totals = self.entry.reading.totals or _NOTHING
        is_restored = self.is_replaced and 0 < self._days_since_previous < totals.days - 1
        return self.previous.reading if self.previous and is_restored else None

    @property
    def _totals(self) -> tuple[CodedTotals, CodedTotals]:
        old = self._base
        return (old and old.totals) or _NOTHING, self.entry.reading.totals or _NOTHING


def intervals_of(entries: Iterable[Entry], register: Register) -> Iterator[list[VisitInterval]]:
    """For each device, one for each entry, in order. Those with no number are told apart by their site."""
    histories = defaultdict(list)
    for entry in sorted(entries, key=attrgetter("visited", "id")):
        histories[entry.device or register.site_named(entry.site)].append(entry)
    return map(_intervals, histories.values())


def _intervals(entries: list[Entry]) -> list[VisitInterval]:
    ranks = {mark: rank for rank, mark in enumerate(dict.fromkeys(entry.installation for entry in entries))}

    def order(entry: Entry) -> tuple[str, int, int, int]:
        reading = entry.reading
        return (
            entry.visited,
            ranks[entry.installation],
            reading.sessions * bool(reading.totals),
            reading.serial,
        )

    intervals: list[VisitInterval] = []
    latest: dict[int | None, int] = {}
    for entry in sorted(entries, key=order):
        mark, previous = entry.installation, intervals[-1].entry if intervals else None
        interval = VisitInterval(entry, previous, None)
        if mark in latest:
            interval.since = intervals[latest[mark]].entry
            if between := intervals[latest[mark] + 1 :]:
                for each in (*between, interval):
                    each.is_shared = True
        elif previous and previous.installation is None:  # the device has been upgraded
            interval.since = previous
        if not entry.device and interval.since and interval.since.installation is None:
            interval.since = None  # nothing tells apart devices with neither a number nor a mark
        latest[mark] = len(intervals)
        intervals.append(interval)
    return intervals
