"""What every kind of data file offers: named things that have a row per record."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np

from nightround.errors import NightroundError
from nightround.stats.arrays import Array
from nightround.tables import fold, is_missing
from nightround.tasks.names import YES_AND_NO

PART_BYTES = 8 << 20  # of a file that is read in parts


class DataFile(ABC):
    """A whole file, or some consecutive records of one."""

    source: str
    names: list[str]
    tabular: bool
    """Each name is a column, with one value for each record."""
    first_row: int = 0

    @property
    def noun(self) -> str:
        return "column" if self.tabular else "array"

    def has(self, name: str) -> bool:
        return name in self.names or fold(name) in map(fold, self.names)

    @abstractmethod
    def array(self, name: str) -> Array:
        """As saved: numbers or text."""

    @abstractmethod
    def numbers(self, name: str) -> Array: ...

    @abstractmethod
    def error(self, row: int, name: str, problem: str) -> NightroundError:
        """About one value. `problem` continues the sentence: "is not a number. Correct it." """

    def block(self, names: Sequence[str]) -> Array:
        """Numbers side by side, as (records, columns)."""
        arrays = [array.reshape(len(array), -1) for array in map(self.numbers, names)]
        return arrays[0] if len(arrays) == 1 else np.vstack([array.T for array in arrays]).T

    def identifiers(self, name: str) -> Array:
        """Whole numbers if all are, and else text, in which a missing one is empty."""
        array = self.array(name)
        if array.size != len(array) or array.dtype.kind == "V":
            raise NightroundError(
                f"{self.source}: {name!r} has the shape {array.shape}. Give it one value for each record."
            )
        if array.dtype.kind in "iu":
            return array.reshape(-1)
        values, index = np.unique(array.reshape(-1), return_inverse=True)
        texts = [_as_text(value) for value in values.tolist()]
        return np.array(list(map(int, texts)) if all(map(is_plain_number, texts)) else texts)[index]


def is_plain_number(text: str) -> bool:
    return text.isdecimal() and len(text) < 19 and str(int(text)) == text


def yes_and_no(cells: Iterable[str]) -> Array | None:
    """As 1 and 0, if the cells hold nothing else."""
    digits = [YES_AND_NO.get(cell.casefold(), cell) for cell in cells]
    if not all(cell in ("0", "1") or is_missing(cell) for cell in set(digits)):
        return None
    return np.array([math.nan if is_missing(cell) else float(cell) for cell in digits])


def listed(names: Iterable[object], most: int = 30) -> str:
    shown = [f"{name!r:.60}" for name in names]
    return (
        ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "") or "none"
    )


def _as_text(value: object) -> str:
    """Any run of spaces, breaking or not, is one."""
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return " ".join((value.decode(errors="replace") if isinstance(value, bytes) else str(value)).split())
