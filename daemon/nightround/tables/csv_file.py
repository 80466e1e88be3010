"""From a file to a table: finds the separator and the header, and checks the rows."""

import csv
import gzip
import io
import sys
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, cast

from nightround.errors import NightroundError, cannot_read
from nightround.tables.table import TextTable, fold

MAX_BYTES = 512 * 2**20  # unpacked; 100,000 rows of 20 full-precision numbers take 40 MB
MAX_COLUMNS = 20_000
HEADER_WITHIN_ROWS = 50
SUMMARY_LABELS = ("total", "totals", "grandtotal", "sum", "mean", "average")
SEPARATORS = ("\t", ";", ",")  # on equal evidence the rarer character wins


def read_table(
    source: Path | str | IO[bytes],
    wanted: Collection[str] = (),
    *,
    private: bool = False,
    lenient: bool = False,
    max_bytes: int = MAX_BYTES,
) -> TextTable:
    """Reads a UTF-8 table from a path (`.gz` is unpacked, `-` is standard input) or a binary stream.

    `wanted` names columns that may be there; they tell the header from a title above it.
    With `private`, no message quotes anything from the file.
    With `lenient`, short rows are padded, and long ones go to `skipped` instead of stopping the read.
    """
    if isinstance(source, Path | str) and str(source) != "-":
        with opened(Path(source)) as stream:
            name, data = str(source), stream.read(max_bytes + 1)
    else:
        stream = sys.stdin.buffer if isinstance(source, Path | str) else source
        name, data = "The input", stream.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise too_large(name, max_bytes)
    return read_body(name, data, find_header(name, data, wanted), private=private, lenient=lenient)


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise NightroundError(f"{path} is damaged, or is not a gzip file. Copy it again.") from None
    except OSError as error:
        raise cannot_read(path, error) from None


def too_large(name: str, max_bytes: int) -> NightroundError:
    return NightroundError(f"{name} is larger than {max_bytes / 2**20:g} MB. Split it into parts.")


def find_header(name: str, data: bytes, wanted: Collection[str]) -> "Header":
    guesses = [Header.guess(name, data, separator, wanted) for separator in SEPARATORS]
    header = max(guesses, key=lambda guess: guess.evidence)
    if not header.names:
        raise NightroundError(f"{name} is empty. It needs a header row and rows of values.")
    if len(header.names) > MAX_COLUMNS:
        raise NightroundError(f"{name} has more than {MAX_COLUMNS:,} columns. Use an .npz file.")
    return header


def _filled_rows(
    name: str, data: bytes, separator: str, *, strict: bool, lines_before: int = 0
) -> Iterator[tuple[int, list[str]]]:
    text = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)
    line = lines_before + 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line, row
            line = lines_before + reader.line_num + 1
    except UnicodeDecodeError:
        raise NightroundError(f'{name} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except csv.Error:
        if strict:
            raise NightroundError(
                f"{name}, line {line}: a quotation mark is out of place or never closed, "
                f"or a cell has over {csv.field_size_limit():,} characters. Correct that line."
            ) from None


def _trimmed(row: list[str]) -> list[str]:
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


@dataclass(frozen=True)
class Header:
    """Where the header is if `separator` is the right one, and how much speaks for that."""

    separator: str
    line: int = 0
    names: Sequence[str] = ()
    evidence: tuple[int, ...] = ()

    @classmethod
    def guess(cls, name: str, data: bytes, separator: str, wanted: Collection[str]) -> "Header":
        top = dict(islice(_filled_rows(name, data, separator, strict=False), HEADER_WITHIN_ROWS))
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


def read_body(
    name: str,
    data: bytes,
    header: Header,
    lines_before: int = 0,
    *,
    private: bool = False,
    lenient: bool = False,
) -> TextTable:
    """`data` may be a later part of the file, with `lines_before` lines above it."""
    rows: list[list[str]] = []
    lines, skipped = [], {}
    names, width = header.names, len(header.names)
    for line, row in _filled_rows(name, data, header.separator, strict=True, lines_before=lines_before):
        if line <= header.line or (row[0].strip() == names[0] and _trimmed(row) == names):
            continue  # files that were joined end to end repeat their header
        if not rows and not "".join(row).strip("- "):
            continue  # dashes under the header are a rule, or stand where units would
        if len(row) < width and lenient:
            row += [""] * (width - len(row))
        if len(row) < width or any(map(str.strip, row[width:])):
            problem = (
                f"it has {len(row)} cells where the header on line {header.line} has {width}. "
                f"Give it one cell per column, in quotation marks if the cell holds {header.separator!r}."
            )
            if not lenient:
                raise NightroundError(f"{name}, line {line}: {problem}")
            skipped[line] = problem
        else:
            rows.append(row)
            lines.append(line)
    if _ends_in_a_summary(rows):
        problem = "its first cell marks a summary, not a record. Delete that row."
        if not lenient:
            raise NightroundError(f"{name}, line {lines[-1]}, the last row: {problem}")
        skipped[lines.pop()] = problem
        rows.pop()
    return TextTable(name, names, rows, lines, skipped, header.separator, private)


def _ends_in_a_summary(rows: Sequence[Sequence[str]]) -> bool:
    """A label that earlier rows have too, such as "total" for a kind of operation, is data."""
    if len(rows) < 2:
        return False
    place, label = next((place, cell) for place, cell in enumerate(rows[-1]) if cell.strip())
    return fold(label).rstrip(":") in SUMMARY_LABELS and all(row[place] != label for row in rows[:-1])
