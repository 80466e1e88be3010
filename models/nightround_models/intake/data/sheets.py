"""CSV files. `nightround.tables` says how they are read, and pyarrow does the same faster for plain ones."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from nightround.errors import NightroundError
from nightround.stats.arrays import Array
from nightround.tables import TextTable, fold
from nightround.tables.csv_file import (
    MAX_BYTES,
    SUMMARY_LABELS,
    Header,
    find_header,
    opened,
    read_body,
    too_large,
)
from nightround.tables.numerals import first_decimal_mark, parse_number
from nightround.tasks.names import YES_AND_NO
from nightround_models.intake.data.files import PART_BYTES, DataFile, yes_and_no

TELLING_ROWS = 200
WORTH_PYARROW = 1 << 20  # bytes; less is read before pyarrow has been imported
MISSING_TO_PYARROW = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "<NA>", "?"]


class Sheet(DataFile):
    """The lines in `data`, which has `lines_before` lines of its file above it."""

    tabular = True

    def __init__(self, source: str, data: bytes, header: Header, lines_before: int = 0) -> None:
        self.source, self.names = source, [name for name in header.names if name]
        self._data, self._header, self._lines_before = data, header, lines_before
        self._headings = TextTable(source, header.names, (), (), {}, header.separator, private=False)
        self._columns = self._plain_columns() if len(data) > WORTH_PYARROW else None

    def __len__(self) -> int:
        return len(self._table if self._columns is None else self._columns)

    def has(self, name: str) -> bool:
        return self._headings.has(name)

    def array(self, name: str) -> Array:
        if self._columns is None:
            return np.array(self._table.text(name))
        import pyarrow.compute as pc

        cells = pc.utf8_trim_whitespace(self._column(name)).combine_chunks().dictionary_encode()
        return np.asarray(np.array(cells.dictionary.to_pylist())[cells.indices.to_numpy()])

    def identifiers(self, name: str) -> Array:
        if self._columns is not None:
            import pyarrow.compute as pc

            if pc.all(pc.match_substring_regex(self._column(name), r"^(0|[1-9]\d{0,17})$")).as_py():
                return np.asarray(self._column(name).cast("int64"))
        return super().identifiers(name)

    def numbers(self, name: str) -> Array:
        if self._columns is not None and (values := self._plain_numbers(name)) is not None:
            return values
        try:
            return self._table.numbers(name)
        except NightroundError:
            if (values := yes_and_no(self._table.text(name))) is None:
                raise
            return values

    def block(self, names: Sequence[str]) -> Array:
        """Columns of plain numerals are read together, for speed."""
        if self._columns is not None:
            return super().block(names)
        top = replace(self._table, rows=self._table.rows[:TELLING_ROWS])
        plain = [name for name in names if YES_AND_NO.keys().isdisjoint(map(str.casefold, top.text(name)))]
        try:
            read = dict(zip(plain, self._table.block(plain).T, strict=True)) if plain else {}
        except NightroundError:
            read = {}  # the first yes may come late; any other fault is raised again below
        return np.column_stack([read[name] if name in read else self.numbers(name) for name in names])

    def error(self, row: int, name: str, problem: str) -> NightroundError:
        return self._table.error(row, name, problem)

    @cached_property
    def _table(self) -> TextTable:
        return read_body(self.source, self._data, self._header, self._lines_before)

    def _column(self, name: str) -> Any:
        assert self._columns is not None
        return self._columns.column(self._headings.position(name))

    def _plain_columns(self) -> Any:
        """Every cell as text, or None where some line is not simply a record."""
        import pyarrow as pa
        import pyarrow.compute as pc
        from pyarrow import csv

        header, places = self._header, list(map(str, range(len(self._header.names))))
        if b'"' in self._data and f'{header.separator} "'.encode() in self._data:
            return None
        above = max(header.line - self._lines_before, 0)
        try:
            table = csv.read_csv(
                pa.BufferReader(self._data),
                csv.ReadOptions(use_threads=False, skip_rows=above, column_names=places),
                csv.ParseOptions(delimiter=header.separator, newlines_in_values=b'"' in self._data),
                csv.ConvertOptions(column_types=dict.fromkeys(places, pa.string())),
            )
        except pa.ArrowInvalid:
            return None
        if not len(table):
            return None
        repeats_header = pc.and_(*(pc.match_substring(table[at], header.names[at]) for at in (0, -1)))
        odd = table.filter(pc.or_(repeats_header, pc.equal(pc.utf8_trim(table[0], "- \t"), "")))
        blank = reduce(pc.and_, (pc.equal(pc.utf8_trim(cells, "- \t"), "") for cells in odd.columns))
        last = next(filter(str.strip, (cells[-1].as_py() for cells in table.columns)), "")
        if (
            pc.any(repeats_header).as_py()
            or pc.any(blank).as_py()
            or fold(last).rstrip(":") in SUMMARY_LABELS
        ):
            return None
        return table

    def _plain_numbers(self, name: str) -> Array | None:
        import pyarrow as pa
        import pyarrow.compute as pc

        cells = self._column(name)
        if self._header.separator != ",":
            mark = first_decimal_mark(cell.strip() for cell in cells[:TELLING_ROWS].to_pylist())
            other = {".": ",", ",": r"\."}.get(mark or "", "[.,]")
            if pc.any(pc.match_substring_regex(cells, other)).as_py():
                return None
            cells = pc.replace_substring(cells, ",", ".")
        try:
            return np.asarray(cells.cast("float64"))
        except pa.ArrowInvalid:
            cells = pc.utf8_trim_whitespace(cells)
        try:
            missing = pc.is_in(cells, pa.array(MISSING_TO_PYARROW))
            return np.asarray(pc.if_else(missing, "nan", cells).cast("float64"))
        except pa.ArrowInvalid:
            distinct = cells.combine_chunks().dictionary_encode()
        values = yes_and_no(distinct.dictionary.to_pylist())
        return None if values is None else values[distinct.indices.to_numpy()]


def read_csv(path: Path, wanted: Collection[str], in_parts: bool) -> Iterator[Sheet]:
    """`wanted` names columns that it may have, which tells its header from a title."""
    header, rows, lines = None, 0, 0
    for data in _pieces(path, in_parts):
        if header is None:
            header = find_header(str(path), data[:PART_BYTES].rpartition(b"\n")[0] or data, wanted)
            _require_header(path, header, wanted)
        sheet = Sheet(str(path), data, header, lines)
        sheet.first_row = rows
        rows, lines = rows + len(sheet), lines + data.count(b"\n")
        if len(sheet):
            yield sheet
    if not rows:
        raise NightroundError(f"{path} has a header but no rows. Add a row for each record.")


def _pieces(path: Path, in_parts: bool) -> Iterator[bytes]:
    """Each ends at the end of a line, and outside quotation marks."""
    with opened(path) as stream:
        data = stream.read(PART_BYTES if in_parts else MAX_BYTES + 1)
        while True:
            lines = [data, stream.readline(MAX_BYTES)]
            quotes, size = sum(line.count(b'"') for line in lines if b'"' in line), sum(map(len, lines))
            while quotes % 2 and lines[-1] and size <= MAX_BYTES:
                lines.append(stream.readline(MAX_BYTES))
                quotes, size = quotes + lines[-1].count(b'"'), size + len(lines[-1])
            if size > MAX_BYTES:
                raise too_large(str(path), MAX_BYTES)
            yield b"".join(lines)
            if not (data := stream.read(PART_BYTES)):
                return


def _require_header(path: Path, header: Header, wanted: Collection[str]) -> None:
    """Numbers can be headings, such as positions or wavelengths, but then they are in order."""
    if not set(map(fold, wanted)).isdisjoint(map(fold, header.names)):
        return
    numbers = [number for number in map(_number, header.names) if number is not None]
    steps = {np.sign(after - before) for before, after in pairwise(numbers)}
    if 2 * len(numbers) >= len(header.names) and (steps not in ({1}, {-1}) or len(numbers) < 3):
        raise NightroundError(
            f"{path} has no header: line {header.line} holds values. Add a first line that names each column."
        )


def _number(cell: str) -> float | None:
    try:
        return parse_number(cell.replace(",", "."), ".") if any(map(str.isdigit, cell)) else None
    except ValueError:
        return None
