"""A device's episodes, pieced together from all the codes that carry them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple

from nightround.report.code import CodedEpisode
from nightround_fleet.intervals import VisitInterval
from nightround_fleet.records import Entry

SAME_ONSET_WITHIN_SESSIONS = 22
LEAST_SHARE_OF_RUNNING_DAYS = 1 / 8  # one clinic a week; with fewer, sessions are the better calendar


class Sighting(NamedTuple):
    """An episode as one code shows it."""

    entry: Entry
    place: int

    @property
    def coded(self) -> CodedEpisode:
        return self.entry.reading.episodes[self.place]

    @property
    def number(self) -> int:
        """Among its installation's episodes, from 1."""
        reading = self.entry.reading
        return reading.episode_count - len(reading.episodes) + self.place + 1


@dataclass(eq=False)
class FleetEpisode:
    began: date
    bundle_tag: str
    sightings: list[Sighting] = field(default_factory=list)
    ended: date = date.min
    """For one that is open, the day on which it was last seen."""

    @property
    def fullest(self) -> Sighting:
        """A restored database may know less of it than an earlier code did."""
        return max(
            reversed(self.sightings), key=lambda each: (each.coded.state != "open", each.coded.sessions)
        )

    @property
    def coded(self) -> CodedEpisode:
        return self.fullest.coded


def episodes_of(intervals: Sequence[VisitInterval]) -> list[FleetEpisode]:
    """Oldest first."""
    episodes: list[FleetEpisode] = []
    for interval in intervals:
        entry = interval.entry
        for place in range(len(entry.reading.episodes)):
            sighting = Sighting(entry, place)
            episode = next((each for each in reversed(episodes) if _is_same(each, sighting, interval)), None)
            if not episode:
                episodes.append(episode := _first_seen(sighting, interval, intervals))
            episode.sightings.append(sighting)
    for episode in episodes:
        entry, coded = episode.fullest.entry, episode.coded
        last = coded.first_session + coded.sessions
        end = entry.day if coded.state == "open" else _holding(last, entry, intervals).day_of(last)
        episode.ended = max(episode.began, end)
    return sorted(episodes, key=lambda episode: episode.began)


def untold_episodes(interval: VisitInterval) -> int:
    """How many began in the interval that its code has no room for."""
    reading = interval.entry.reading
    if not interval.since:
        known = interval.previous.reading.episode_count if interval.previous else 0
    else:
        known = interval.since.reading.episode_count
    return max(0, reading.episode_count - known - len(reading.episodes))


def _is_same(episode: FleetEpisode, sighting: Sighting, interval: VisitInterval) -> bool:
    """By its number where the count is unbroken, and else also by its onset, as after a restore."""
    last, sessions = episode.sightings[-1], sighting.entry.reading.sessions
    if last.entry is sighting.entry:
        return False
    apart = abs(last.coded.first_session - sighting.coded.first_session)
    is_close = apart <= SAME_ONSET_WITHIN_SESSIONS + 0.01 * (sessions - sighting.coded.first_session)
    if "episode_count" in sighting.entry.decoded.saturated:
        return is_close
    is_unbroken = last.entry is interval.since and not interval.went_back
    return last.number == sighting.number and (is_unbroken or is_close)


def _first_seen(
    sighting: Sighting, latest: VisitInterval, intervals: Sequence[VisitInterval]
) -> FleetEpisode:
    """The device's clock is not trusted: its running days are spread over the days between two visits."""
    coded, entry = sighting.coded, sighting.entry
    interval = _holding(coded.first_session, entry, intervals)
    began, running = interval.day_of(coded.first_session), interval.running_days
    if interval is latest and running > LEAST_SHARE_OF_RUNNING_DAYS * interval.days:
        pace = 1 if interval.is_replaced else interval.days / running
        began = entry.day - timedelta(days=round(min(coded.days_ago, running) * pace))
    return FleetEpisode(began, interval.bundle_tag or entry.reading.bundle_tag)


def _holding(session: int, entry: Entry, intervals: Sequence[VisitInterval]) -> VisitInterval:
    """The interval in which the session fell, going back from the entry's."""
    by_end = {interval.entry: interval for interval in intervals}
    interval = by_end[entry]
    while interval.since and session <= interval.handled_before:
        interval = by_end[interval.since]
    return interval
