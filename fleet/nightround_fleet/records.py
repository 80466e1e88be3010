"""The rows of the ledger, and the text that people may put into them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal, NamedTuple

from nightround.errors import NightroundError
from nightround.report.code import Decoded

MAX_NAME = 200
MAX_REMARK = 2000

# Control characters could drive a terminal, and direction overrides could reverse the figures beside them.
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff]+")


class Entry(NamedTuple):
    """One code from one visit. Days are written 2026-03-25, and moments are in UTC."""

    id: int
    who: str
    at: str
    source: str
    written: str | None
    visited: str
    site: str
    code: str
    device: int
    serial: int
    bundle_tag: str
    level: str
    alarms: str
    sessions: int
    kind: str
    absolute: bool
    reference_error: float | None
    error_limit: float | None
    estimated_error: float | None
    error_low: float | None
    error_high: float | None
    saturated: str

    @classmethod
    def draft(cls, decoded: Decoded, *, written: str, visited: str, site: str, source: str) -> "Entry":
        """The ledger fills in the number, who and when."""
        reading = decoded.reading
        return cls(
            id=0,
            who="",
            at="",
            source=source,
            written=one_line(written) if decoded.corrections else None,
            visited=visited,
            site=site,
            code=decoded.code,
            device=reading.device,
            serial=reading.serial,
            bundle_tag=reading.bundle_tag,
            level=reading.level.value,
            alarms=" ".join(reading.alarms),
            sessions=reading.sessions,
            kind=reading.kind,
            absolute=reading.absolute,
            reference_error=reading.reference_error,
            error_limit=reading.limit,
            estimated_error=reading.estimated_error,
            error_low=reading.error_low,
            error_high=reading.error_high,
            saturated=" ".join(decoded.saturated),
        )

    def in_tolerances(self, error: float | None) -> float | None:
        """0 is the reference and 1 the limit, so that different models and measures can be compared."""
        if error is None or self.reference_error is None or self.error_limit is None:
            return None
        return (error - self.reference_error) / (self.error_limit - self.reference_error)

    @property
    def rise(self) -> float | None:
        return self.in_tolerances(self.estimated_error)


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
