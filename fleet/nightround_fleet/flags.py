"""What is amiss with an entry. It is worked out afresh each time, so voiding a wrong entry clears it."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from nightround.report.code import CodedTotals
from nightround.vocabulary import Level
from nightround_fleet.dates import in_words
from nightround_fleet.intervals import VisitInterval
from nightround_fleet.records import Entry, counted
from nightround_fleet.register import Register, plain

MOST_BLIND_DAYS = 14  # between two visits; a device left on over the holidays sees nobody either
MOST_DROPPED_SHARE = 0.25
FEWEST_DROPPED = 11
_NOTHING = CodedTotals()


class FlagKind(StrEnum):
    UNASSIGNED = "unassigned"
    SPELLING = "spelling"
    MOVED = "moved"
    STALE = "stale"
    REPLACED = "replaced"
    SHARED = "shared"
    UNMONITORED = "unmonitored"


class Flag(NamedTuple):
    kind: FlagKind
    text: str
    """A heading, a colon, and what it means."""


def flags_of(interval: VisitInterval, register: Register) -> list[Flag]:
    return [Flag(*flag) for flag in _flags(interval, register)]


def unmonitored_text(run: Sequence[VisitInterval]) -> str:
    """For consecutive intervals."""
    days, dropped = sum(each.blind_days for each in run), sum(each.dropped for each in run)
    losses = [f"about {counted(days, 'day')}"] * bool(days)
    losses += [f"about {counted(dropped, 'session')} dropped"] * bool(dropped)
    text = f"Unmonitored: {' and '.join(losses)} between {_ends(run, 'and')}."
    if idle := [each for each in run if each.is_idle]:
        text += f" No session at all was verified from {_ends(idle, 'to')}."
    if any(each.is_unchanged for each in run):
        text += " The code did not change: the monitor saw nothing, or an old sheet was copied."
    return text


def _flags(interval: VisitInterval, register: Register) -> Iterator[tuple[FlagKind, str]]:
    entry, previous = interval.entry, interval.previous
    if doubt := register.doubt(entry):
        yield FlagKind.UNASSIGNED, f"Unassigned device number: {doubt}"
    if plain(site := register.site_named(entry.site)) != plain(entry.site):
        yield (
            FlagKind.SPELLING,
            f'Site in doubt: "{entry.site}" is nearly "{site}", and is counted as that. '
            "If it is another site, assign its devices to it.",
        )
    if previous and entry.device:
        yield from _breaks(interval, previous, register)
    if _is_unmonitored(interval):
        yield FlagKind.UNMONITORED, unmonitored_text([interval])


def _breaks(interval: VisitInterval, previous: Entry, register: Register) -> Iterator[tuple[FlagKind, str]]:
    entry, since, site = interval.entry, interval.since, register.site_named(interval.entry.site)
    if entry.site != previous.site and site not in map(
        register.site_named, (previous.site, register.site_of(entry.device))
    ):
        yield (
            FlagKind.MOVED,
            f'Another site: the visit before was at "{previous.site}" (entry {previous.id}). '
            "The device has moved, or two devices share the number.",
        )
    if interval.is_shared:
        yield (
            FlagKind.SHARED,
            "Two devices with one number: codes come from two installations in turn. Renumber one.",
        )
    elif not since:
        yield (
            FlagKind.REPLACED,
            f"Another installation: since {_seen(previous)} the device's database was replaced or restored, "
            "or a second device has this number. What the first one saw after that visit is not known.",
        )
    elif interval.went_back:
        serials = f"{entry.reading.serial} on {in_words(entry.visited)}, after {since.reading.serial} on "
        is_serial = not entry.reading.totals and entry.reading.serial <= since.reading.serial
        what = f"serial: {serials}" if is_serial else "code: it lacks sessions or alarms that were there on "
        yield (
            FlagKind.STALE,
            f"Stale {what}{_seen(since)}. A date is wrong, an old sheet was copied, or the device has lost "
            "its history.",
        )


def _is_unmonitored(interval: VisitInterval) -> bool:
    if interval.is_replaced or interval.went_back:
        return False  # these have flags of their own
    # A large total moves by a whole step of its scale at a time, however little was added to it.
    totals = (interval.since and interval.since.reading.totals) or _NOTHING
    dropped, blind_days = interval.dropped - totals.dropped / 8, interval.blind_days - totals.blind_days / 16
    is_dropping = dropped >= FEWEST_DROPPED and dropped > MOST_DROPPED_SHARE * (dropped + interval.sessions)
    return is_dropping or interval.is_idle or blind_days > MOST_BLIND_DAYS


def _ends(run: Sequence[VisitInterval], word: str) -> str:
    return f"{in_words(run[0].start)} {word} {in_words(run[-1].entry.day)}"


def _seen(entry: Entry) -> str:
    reading = entry.reading
    shown = f", which showed {reading.level} {', '.join(reading.alarms)}".rstrip()
    return f"{in_words(entry.visited)} (entry {entry.id}{shown if reading.level is not Level.OK else ''})"
