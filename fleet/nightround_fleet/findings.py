"""What a device's codes show that someone should look into, and whether someone has."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from nightround.vocabulary import Level
from nightround_fleet.alarm_kinds import alarm_kind
from nightround_fleet.dates import in_words
from nightround_fleet.episodes import FleetEpisode, episodes_of, untold_episodes
from nightround_fleet.flags import FlagKind, flags_of, unmonitored_text
from nightround_fleet.intervals import VisitInterval
from nightround_fleet.records import Entry, Investigation, counted
from nightround_fleet.register import Register

EPISODE, UNTOLD, ALARM = "episode", "untold", "alarm"
LAPSING = (ALARM, FlagKind.UNASSIGNED, FlagKind.SPELLING, FlagKind.MOVED)
"""These end with the first entry that lacks them. The others stand until they are investigated."""

# A finding has got worse when one of its severities has grown by 1, so these are the steps that count.
SESSIONS_THAT_ARE_WORSE = 33  # three pools: about how well an episode's length is known
DAYS_THAT_ARE_WORSE = 14


@dataclass(eq=False)
class DeviceFinding:
    kind: str
    names: list[str]
    """One for each entry that shows it, so that an investigation outlasts a void or an entry added late."""
    intervals: Sequence[VisitInterval]
    began: date
    ended: date
    severity: tuple[float, ...]
    text: str = ""
    episode: FleetEpisode | None = None
    investigation: Investigation | None = None

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def entries(self) -> list[Entry]:
        return [interval.entry for interval in self.intervals]

    @property
    def has_worsened(self) -> bool:
        then = json.loads(self.investigation.severity) if self.investigation else []
        return any(now - before >= 1 for now, before in zip(self.severity, then, strict=False))

    @property
    def is_settled(self) -> bool:
        return self.investigation is not None and not self.has_worsened

    @property
    def is_flag(self) -> bool:
        return isinstance(self.kind, FlagKind)


def findings_of(
    intervals: Sequence[VisitInterval], register: Register, investigations: Mapping[str, Investigation]
) -> list[DeviceFinding]:
    """Oldest first. `investigations` holds the latest for each name."""
    findings = [*_episode_findings(intervals), *_entry_findings(intervals, register)]
    for finding in findings:
        finding.investigation = max(filter(None, map(investigations.get, finding.names)), default=None)
    return sorted(findings, key=lambda finding: finding.began)


def _episode_findings(intervals: Sequence[VisitInterval]) -> Iterator[DeviceFinding]:
    by_end = {interval.entry: interval for interval in intervals}
    for episode in episodes_of(intervals):
        coded = episode.coded
        yield DeviceFinding(
            EPISODE,
            [f"{each.entry.id}-{EPISODE}{each.number}" for each in episode.sightings],
            [by_end[each.entry] for each in episode.sightings],
            episode.began,
            episode.ended,
            (coded.level is Level.ALERT, coded.sessions / SESSIONS_THAT_ARE_WORSE, coded.peak_rise),
            episode=episode,
        )


def _entry_findings(intervals: Sequence[VisitInterval], register: Register) -> Iterator[DeviceFinding]:
    """The same thing at consecutive visits is one finding."""
    texts = [{**dict(flags_of(each, register)), **dict(_alarm_texts(each))} for each in intervals]
    runs: list[tuple[str, list[int]]] = []
    ongoing: dict[str, list[int]] = {}
    for place, kinds in enumerate(texts):
        ongoing = {kind: ongoing.get(kind, []) for kind in kinds}
        for kind, places in ongoing.items():
            runs += [] if places else [(kind, places)]
            places.append(place)
    for kind, places in runs:
        run = [intervals[place] for place in places]
        text = unmonitored_text(run) if kind == FlagKind.UNMONITORED else texts[places[-1]][kind]
        names = [f"{each.entry.id}-{kind}" for each in run]
        began = run[0].entry.day if kind in LAPSING else run[0].start
        yield DeviceFinding(kind, names, run, began, run[-1].entry.day, _severity(kind, run), text)


def _alarm_texts(interval: VisitInterval) -> Iterator[tuple[str, str]]:
    """Alarms that no episode in the code accounts for."""
    reading, before = interval.entry.reading, interval.since.reading if interval.since else None
    if untold := untold_episodes(interval):
        text = f"{counted(untold, 'more episode')} {_when(interval)}, for which the code has no room."
        yield UNTOLD, f"{text} `nightround history` shows them on the device."
    elif reading.acknowledged and not reading.totals:
        seen = (*before.alarms, *before.acknowledged) if before else ()
        if unseen := [alarm for alarm in reading.acknowledged if alarm not in seen]:
            yield UNTOLD, f"Raised and acknowledged {_when(interval)}: {', '.join(unseen)}."
    if reading.alarms and not (
        reading.episodes and all(alarm_kind(name).about_model for name in reading.alarms)
    ):
        yield (
            ALARM,
            f"{reading.level} at the visit on {in_words(interval.entry.day)}: {', '.join(reading.alarms)}.",
        )


def _when(interval: VisitInterval) -> str:
    end = in_words(interval.entry.day)
    return f"between {in_words(interval.start)} and {end}" if interval.days else f"before {end}"


def _severity(kind: str, run: Sequence[VisitInterval]) -> tuple[float, ...]:
    if kind == ALARM:
        reading = run[-1].entry.reading
        return reading.level is Level.ALERT, len(reading.alarms), reading.rise or 0
    if kind == FlagKind.UNMONITORED:
        days, dropped = sum(each.blind_days for each in run), sum(each.dropped for each in run)
        return days / DAYS_THAT_ARE_WORSE, dropped / SESSIONS_THAT_ARE_WORSE
    return () if kind in LAPSING else (len(run),)
