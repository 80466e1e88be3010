"""The paper code: all that leaves the hospital. docs/formats/paper-code.md defines it bit by bit.

Nothing here imports numpy or pydantic, so that `status` and `decode` start quickly.
"""

from dataclasses import dataclass

from nightround.report.code.fields import FIELDS, MAX_DEVICE, MAX_SERIAL, pack, unpack
from nightround.report.code.reading import ALARMS, Bound, Reading
from nightround.report.code.repair import Correction, UnreadableCodeError, repair
from nightround.report.code.symbols import spell

__all__ = [
    "ALARMS",
    "FIELDS",
    "MAX_DEVICE",
    "MAX_SERIAL",
    "Correction",
    "Decoded",
    "Reading",
    "UnreadableCodeError",
    "decode",
    "encode",
    "lines_of",
]


@dataclass(frozen=True)
class Decoded:
    code: str
    """As the device showed it."""
    reading: Reading
    saturated: dict[str, Bound]
    """The attributes of `reading` that ran off their scale, and so are only bounds."""
    corrections: tuple[Correction, ...]


def encode(reading: Reading) -> str:
    """Twelve groups of four characters, joined by `-`."""
    return spell(pack(reading))


def decode(text: str) -> Decoded:
    """Reads a hand-copied code, or raises `UnreadableCodeError`."""
    code, payload, corrections = repair(text)
    return Decoded(code, *unpack(payload), corrections)


def lines_of(code: str) -> tuple[str, str]:
    """The two lines in which a code is shown and written down."""
    groups = code.split("-")
    return " ".join(groups[:6]), " ".join(groups[6:])
