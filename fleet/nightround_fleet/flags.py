"""Doubts about an entry. They are worked out afresh each time, so voiding the wrong entry clears them."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from nightround.report.code.version1 import MAX_SERIAL
from nightround_fleet.dates import in_words
from nightround_fleet.records import Entry, Registration


class Flag(NamedTuple):
    kind: Literal["stale", "unassigned", "moved"]
    text: str


class Register:
    """Which device numbers the maker has given out. Until the first is assigned, only 0 is unassigned."""

    def __init__(self, registrations: Iterable[Registration]) -> None:
        self.latest: dict[int, Registration] = {}
        self._is_kept = False
        for registration in registrations:
            self.latest[registration.device] = registration
            self._is_kept |= registration.kind == "assign"

    def retired_on(self, device: int) -> str | None:
        latest = self.latest.get(device)
        return latest.at[:10] if latest and latest.kind == "retire" else None

    def site_of(self, device: int) -> str:
        return self.latest[device].site if device in self.latest else ""

    def doubt(self, entry: Entry) -> str | None:
        if not entry.device:
            return "the device has none. Have one set at the next visit."
        if (retired := self.retired_on(entry.device)) and entry.visited > retired:
            return f"{entry.device} was retired on {in_words(retired)}. Assign it again if it is in use."
        if self._is_kept and entry.device not in self.latest:
            return f"{entry.device} is not in the register. Check the device, or assign the number."
        return None


def with_previous(entries: Iterable[Entry]) -> Iterator[tuple[Entry | None, Entry]]:
    """Pairs entries, sorted by device and visit, with the one from the same device's visit before."""
    previous = None
    for entry in entries:
        yield previous if previous and previous.device == entry.device else None, entry
        previous = entry


def flags_of(entry: Entry, previous: Entry | None, register: Register) -> list[Flag]:
    flags = []
    if doubt := register.doubt(entry):
        flags.append(Flag("unassigned", f"Unassigned device number: {doubt}"))
    if not previous or not entry.device:
        return flags
    if entry.serial <= previous.serial and entry.serial != MAX_SERIAL:
        text = (
            f"Stale serial: {entry.serial} on {in_words(entry.visited)}, after {previous.serial} on "
            f"{in_words(previous.visited)} (entry {previous.id}). A date is wrong, an old sheet was copied, "
            "or the device has lost its history."
        )
        flags.append(Flag("stale", text))
    if entry.site.casefold() not in (previous.site.casefold(), register.site_of(entry.device).casefold()):
        text = (
            f'Another site: the visit before was at "{previous.site}" (entry {previous.id}). '
            "The device has moved, a name is misspelt, or two devices share the number."
        )
        flags.append(Flag("moved", text))
    return flags
