"""The one reader of tables: CSV as spreadsheets save it and as people type it."""

import csv
import gzip
import io
import re
import sys
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import IO, TYPE_CHECKING

from nightround.errors import NightroundError

if TYPE_CHECKING:
    from nightround.stats.arrays import Floats

MAX_BYTES = 512 * 2**20  # unpacked; 100,000 rows of 20 full-precision numbers take 40 MB
MAX_COLUMNS = 20_000
HEADER_WITHIN_ROWS = 50
SEPARATORS = ("\t", ";", ",")  # on equal evidence the rarer character wins
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "?", "-", "."})

_SPACING = re.compile(r"[\s_\-]+")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}'\s]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, thousands in (".,", ",.")
}


def fold(name: str) -> str:
    """What is left of a name when case and spacing do not count."""
    return _SPACING.sub("", name.casefold())


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING


@dataclass(frozen=True, repr=False)
class Table:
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
        position = self._position(name)
        return [row[position].strip() for row in self.rows]

    def numbers(self, name: str) -> "Floats":
        """The column as float64, with NaN where a cell is blank or says that it is missing."""
        import numpy as np

        cells = self.text(name)
        distinct = dict.fromkeys(cells)
        mark = self._decimal_mark(name, distinct)
        values = {cell: self._number(name, cell, mark) for cell in distinct}
        return np.fromiter(map(values.__getitem__, cells), float, len(cells))

    def error(self, row: int, name: str, problem: str) -> NightroundError:
        """An error about one cell. `problem` continues the sentence: "is not a number. Correct it." """
        cell = "the value" if self.private else repr(self.rows[row][self._position(name)].strip()[:60])
        return NightroundError(f"{self.source}, line {self.lines[row]}, column {name!r}: {cell} {problem}")

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.header):
            if name:
                positions.setdefault(fold(name), []).append(position)
        return positions

    def _position(self, name: str) -> int:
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
        if mark := _first_decimal_mark(cells):
            return mark
        doubtful = next((cell for cell in cells if _EITHER_WAY.fullmatch(cell)), None)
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
        return _first_decimal_mark(cell.strip() for cell in chain.from_iterable(self.rows))

    def _number(self, name: str, cell: str, mark: str) -> float:
        try:
            return _parse_number(cell, mark)
        except ValueError:
            problem = f"is not a number with {mark!r} before its decimals. Correct it, or leave it blank."
            raise self.error(self.text(name).index(cell), name, problem) from None


def _first_decimal_mark(cells: Collection[str] | Iterator[str]) -> str | None:
    """The decimal mark of the first cell that is a number under one convention only."""
    for cell in cells:
        marks = [mark for mark, number in _NUMBER_BY_DECIMAL_MARK.items() if number.fullmatch(cell)]
        if len(marks) == 1:
            return marks[0]
    return None


def _parse_number(cell: str, mark: str) -> float:
    if mark == "." and "_" not in cell:  # Python alone reads 1_2 as twelve
        try:
            return float(cell)
        except ValueError:
            pass
    if is_missing(cell):
        return float("nan")
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if not _NUMBER_BY_DECIMAL_MARK[mark].fullmatch(cell):
        raise ValueError
    return float(re.sub(rf"[^\deE+\-{mark}]", "", cell).replace(",", "."))


def read_table(
    source: Path | str | IO[bytes],
    wanted: Collection[str] = (),
    *,
    private: bool = False,
    lenient: bool = False,
    max_bytes: int = MAX_BYTES,
) -> Table:
    """Reads a UTF-8 table from a path (`.gz` is unpacked, `-` is standard input) or a binary stream.

    `wanted` names columns that may be there; they tell the header from a title above it.
    With `private`, no message quotes anything from the file.
    With `lenient`, short rows are padded, and long ones go to `Table.skipped` instead of stopping the read.
    """
    name, data = _read_bytes(source, max_bytes)
    try:
        layouts = [_Layout.guess(data, separator, wanted) for separator in SEPARATORS]
        layout = max(layouts, key=lambda layout: layout.evidence)
        if not layout.header:
            raise NightroundError(f"{name} is empty. It needs a header row and rows of values.")
        if len(layout.header) > MAX_COLUMNS:
            raise NightroundError(f"{name} has more than {MAX_COLUMNS:,} columns. Use an .npz file.")
        return _read_body(name, data, layout, private, lenient)
    except UnicodeDecodeError:
        raise NightroundError(f'{name} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except _BrokenRowError as error:
        raise NightroundError(
            f"{name}, line {error}: a quotation mark is out of place or never closed, "
            f"or a cell has over {csv.field_size_limit():,} characters. Correct that line."
        ) from None


def _read_bytes(source: Path | str | IO[bytes], max_bytes: int) -> tuple[str, bytes]:
    if isinstance(source, Path | str) and str(source) != "-":
        name = str(source)
        try:
            with gzip.open(name) if name.lower().endswith(".gz") else Path(name).open("rb") as stream:
                data = stream.read(max_bytes + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise NightroundError(f"{name} is damaged, or is not a gzip file. Copy it again.") from None
        except OSError as error:
            raise NightroundError(f"Cannot read {name}: {error.strerror}. Check the path.") from None
    else:
        name = "The input"
        data = (sys.stdin.buffer if isinstance(source, Path | str) else source).read(max_bytes + 1)
    if len(data) > max_bytes:
        raise NightroundError(f"{name} is larger than {max_bytes / 2**20:g} MB. Split it into parts.")
    return name, data


class _BrokenRowError(Exception):
    """Its argument is the line on which the row starts."""


def _filled_rows(data: bytes, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line, row
            line = reader.line_num + 1
    except csv.Error:
        if strict:
            raise _BrokenRowError(line) from None


def _trimmed(row: list[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


@dataclass(frozen=True)
class _Layout:
    """Where the header is if `separator` is the right one, and how much speaks for that."""

    separator: str
    line: int = 0
    header: Sequence[str] = ()
    evidence: tuple[int, ...] = ()

    @classmethod
    def guess(cls, data: bytes, separator: str, wanted: Collection[str]) -> "_Layout":
        top = dict(islice(_filled_rows(data, separator, strict=False), HEADER_WITHIN_ROWS))
        if not top:
            return cls(separator)
        rows = {line: _trimmed(row) for line, row in top.items()}
        widths = Counter(map(len, rows.values()))
        usual_width = max(widths, key=lambda width: (width > 1, widths[width], width))
        names = set(map(fold, wanted))
        known = {line: len(names.intersection(map(fold, row))) for line, row in rows.items()}
        first = max(rows, key=lambda line: (known[line], len(rows[line]) >= usual_width))
        alike = sum(len(row) == len(top[first]) for line, row in top.items() if line >= first)
        is_table = known[first] > 0 or len(rows[first]) > 1
        return cls(separator, first, rows[first], (known[first], is_table, alike, len(rows[first])))


def _read_body(name: str, data: bytes, layout: _Layout, private: bool, lenient: bool) -> Table:
    rows, lines, skipped = [], [], {}
    header, width = layout.header, len(layout.header)
    for line, row in _filled_rows(data, layout.separator, strict=True):
        if line <= layout.line or (row[0].strip() == header[0] and _trimmed(row) == header):
            continue  # files that were joined end to end repeat their header
        if len(row) < width and lenient:
            row += [""] * (width - len(row))
        if len(row) < width or any(map(str.strip, row[width:])):
            problem = (
                f"it has {len(row)} cells where the header on line {layout.line} has {width}. "
                f"Give it one cell per column, in quotation marks if the cell holds {layout.separator!r}."
            )
            if not lenient:
                raise NightroundError(f"{name}, line {line}: {problem}")
            skipped[line] = problem
        else:
            rows.append(row)
            lines.append(line)
    return Table(name, header, rows, lines, skipped, layout.separator, private)
