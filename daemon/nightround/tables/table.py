"""A table in memory, with its columns found by name."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING

from nightround.errors import NightroundError
from nightround.tables.numerals import EITHER_WAY, first_decimal_mark, parse_number, plain_line

if TYPE_CHECKING:
    from nightround.stats.arrays import Floats

_SPACING = re.compile(r"^#\s|[\s_\-]+")  # np.savetxt starts its header with "# "


def fold(name: str) -> str:
    """What is left of a name when case and spacing do not count."""
    return _SPACING.sub("", unicodedata.normalize("NFC", name.casefold()))


@dataclass(frozen=True, repr=False)
class TextTable:
    source: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    lines: Sequence[int]
    """For each row, the line of the file on which it starts."""
    skipped: dict[int, str]
    """By line, why a row was left out. Empty unless the table was read leniently."""
    separator: str
    private: bool

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> list[str]:
        return [name for name in self.header if name]

    def has(self, name: str) -> bool:
        return fold(name) in self._positions

    def text(self, name: str) -> list[str]:
        position = self.position(name)
        return [row[position].strip() for row in self.rows]

    def numbers(self, name: str) -> "Floats":
        """The column as float64, with NaN where a cell is blank or says that it is missing."""
        import numpy as np

        cells = self.text(name)
        distinct = dict.fromkeys(cells)
        mark = self._decimal_mark(name, distinct)
        values = {cell: self._number(name, cell, mark) for cell in distinct}
        return np.fromiter(map(values.__getitem__, cells), float, len(cells))

    def block(self, names: Sequence[str]) -> "Floats":
        """Several columns as (rows, names), like `numbers` but several times faster where they are plain."""
        import numpy as np

        positions = list(map(self.position, names))
        mark = "." if self.separator == "," else self._decimal_mark_elsewhere
        if mark and self.rows and len(names) > 1:
            pick = itemgetter(*positions)
            with suppress(ValueError):
                lines = (plain_line(pick(row), mark) for row in self.rows)
                return np.loadtxt(lines, delimiter="|", comments=None, ndmin=2).reshape(len(self), len(names))
        return np.column_stack([self.numbers(name) for name in names])

    def error(self, row: int, name: str, problem: str) -> NightroundError:
        """An error about one cell. `problem` continues the sentence: "is not a number. Correct it." """
        cell = "the value" if self.private else repr(self.rows[row][self.position(name)].strip()[:60])
        return NightroundError(f"{self.source}, line {self.lines[row]}, column {name!r}: {cell} {problem}")

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.header):
            if name:
                positions.setdefault(fold(name), []).append(position)
        return positions

    def position(self, name: str) -> int:
        alike = self._positions.get(fold(name), [])
        matches = [position for position in alike if self.header[position] == name] or alike
        if len(matches) > 1:
            raise NightroundError(f"{self.source} has {len(matches)} columns named {name!r}. Keep one.")
        if not matches:
            # Where the header is missing, the first patient's row has taken its place.
            found = "" if self.private else f" Its columns are: {', '.join(map(repr, self.columns[:40]))}."
            raise NightroundError(f"{self.source} has no column {name!r}. Check its header row.{found}")
        return matches[0]

    def _decimal_mark(self, name: str, cells: Collection[str]) -> str:
        if self.separator == "," and "," not in "".join(cells):
            return "."
        if mark := first_decimal_mark(cells):
            return mark
        doubtful = next((cell for cell in cells if EITHER_WAY.fullmatch(cell)), None)
        if doubtful is None:
            return "."
        if self._decimal_mark_elsewhere:
            return self._decimal_mark_elsewhere
        raise self.error(
            self.text(name).index(doubtful),
            name,
            "could have three decimals or a thousands separator. "
            "Save the file with commas between cells, a decimal point and no thousands separator.",
        )

    @cached_property
    def _decimal_mark_elsewhere(self) -> str | None:
        return first_decimal_mark(cell.strip() for cell in chain.from_iterable(self.rows))

    def _number(self, name: str, cell: str, mark: str) -> float:
        try:
            return parse_number(cell, mark)
        except ValueError:
            problem = f"is not a number with {mark!r} before its decimals. Correct it, or leave it blank."
            raise self.error(self.text(name).index(cell), name, problem) from None
