"""The paper code: all that leaves the hospital. docs/formats/paper-code.md defines it bit by bit.

Nothing here imports numpy or pydantic, so that `status` and `decode` start quickly.
"""

from typing import NamedTuple

from nightround.errors import NightroundError
from nightround.report.code import version1, version2
from nightround.report.code.content import Bound, CodedEpisode, CodedTotals, Reading
from nightround.report.code.fields import MAX_DEVICE
from nightround.report.code.repair import Correction, UnreadableCodeError, repair
from nightround.report.code.symbols import GROUPS_PER_LINE, MAIN_BITS, spell

__all__ = [
    "FIELDS",
    "MAX_DEVICE",
    "CodedEpisode",
    "CodedTotals",
    "Correction",
    "Decoded",
    "Reading",
    "UnreadableCodeError",
    "decode",
    "encode",
    "lines_of",
]

FIELDS = (
    *version2.TABLE.fields,
    version2.THIRD_LINE.fields[0],
    *version2.EPISODE.fields,
    *version2.DIAGNOSTICS.fields,
)
"""All that a device of this release can put into its code."""
_UNPACKERS = {1: version1.unpack, 2: version2.unpack}
_VERSION_BITS = 2


class Decoded(NamedTuple):
    code: str
    """As the device showed it."""
    version: int
    reading: Reading
    saturated: dict[str, Bound]
    """The values of `reading` that ran off their scale, and so are only bounds."""
    corrections: tuple[Correction, ...]


def encode(reading: Reading) -> str:
    """Groups of four characters, joined by `-`: twelve, or eighteen with episodes."""
    if not 0 <= reading.device <= MAX_DEVICE:
        raise NightroundError(f"The device number must lie between 0 and {MAX_DEVICE}. Choose another.")
    return spell(version2.pack(reading, reading.totals) if reading.totals else version1.pack(reading))


def decode(text: str) -> Decoded:
    """Reads a hand-copied code, or raises `UnreadableCodeError`."""
    code, payload, corrections = repair(text)
    if (version := payload.main >> MAIN_BITS - _VERSION_BITS) not in _UNPACKERS:
        raise UnreadableCodeError("This code is in a newer format. Read it with a newer Nightround.")
    try:
        read = _UNPACKERS[version](payload)
    except IndexError:
        raise UnreadableCodeError("No Nightround device makes this code. Check where it came from.") from None
    return Decoded(code, version, Reading(**read.values), read.saturated, corrections)


def lines_of(code: str) -> tuple[str, ...]:
    """The two or three lines in which a code is shown and written down."""
    groups = code.split("-")
    return tuple(" ".join(groups[at : at + GROUPS_PER_LINE]) for at in range(0, len(groups), GROUPS_PER_LINE))
