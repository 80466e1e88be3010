"""The rows of the ledger, and the text that people may put into them."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, NamedTuple

from nightround.errors import NightroundError
from nightround.report.code import Decoded, Reading

MAX_NAME = 200
MAX_REMARK = 2000

# Control characters could drive a terminal, and direction overrides could reverse the figures beside them.
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff]+")


@dataclass(slots=True, eq=False)
class Entry:
    """One code from one visit. Days are written 2026-03-25, and moments are in UTC."""

    decoded: Decoded
    visited: str
    site: str
    source: str
    written: str | None = None
    """The copy as it came, if it had to be corrected."""
    id: int = 0
    """The ledger fills in the number, who and when."""
    who: str = ""
    at: str = ""

    reading: Reading = field(init=False)
    device: int = field(init=False)
    day: date = field(init=False)
    installation: int | None = field(init=False)
    """A code of version 1 has no mark."""

    def __post_init__(self) -> None:
        self.reading = reading = self.decoded.reading
        self.device, self.day = reading.device, date.fromisoformat(self.visited)
        self.installation = reading.totals.installation if reading.totals else None


class MissedVisit(NamedTuple):
    """A visit that brought no code, such as one with no access to the ward."""

    visited: str
    site: str
    device: int | None
    why: str


class Investigation(NamedTuple):
    id: int
    who: str
    at: str
    finding: str
    severity: str
    """Of the finding at the time, as a JSON list."""
    cause: str
    action: str


class Remark(NamedTuple):
    id: int
    who: str
    at: str
    entry: int
    kind: Literal["void", "note"]
    why: str


class Registration(NamedTuple):
    """A device number given to a site, or taken out of service."""

    id: int
    who: str
    at: str
    device: int
    kind: Literal["assign", "retire"]
    site: str
    why: str


def entry_row(entry: Entry) -> dict[str, Any]:
    """The entry and the gist of its code, for the exports."""
    reading = entry.reading
    return {
        **{
            name: getattr(entry, name) for name in ("id", "who", "at", "source", "written", "visited", "site")
        },
        "code": entry.decoded.code,
        **{name: getattr(reading, name) for name in ("device", "serial", "bundle_tag", "level")},
        "alarms": " ".join(reading.alarms),
        **{name: getattr(reading, name) for name in ("sessions", "kind", "absolute", "reference_error")},
        "error_limit": reading.limit,
        **{name: getattr(reading, name) for name in ("estimated_error", "error_low", "error_high")},
        "saturated": " ".join("error_limit" if name == "limit" else name for name in entry.decoded.saturated),
    }


def one_line(text: str) -> str:
    return _BLANKS.sub(" ", unicodedata.normalize("NFC", text)).strip()


def required(text: str, what: str, most: int = MAX_NAME) -> str:
    text = one_line(text)
    if not text:
        raise NightroundError(f"The {what} is missing. Fill it in.")
    if len(text) > most:
        raise NightroundError(f"The {what} is longer than {most:,} characters. Shorten it.")
    return text


def counted(things: int | Iterable[object], noun: str, plural: str = "") -> str:
    count = things if isinstance(things, int) else len(list(things))
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
