"""Visits and device lists from spreadsheets. An unreadable row is named, and the rest go on."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nightround.errors import NightroundError
from nightround.report.code import MAX_DEVICE, UnreadableCodeError, decode
from nightround.tables import TextTable, read_table
from nightround_fleet.csv_text import unguarded
from nightround_fleet.dates import DateReader
from nightround_fleet.records import MAX_REMARK, Entry, MissedVisit, one_line, required
from nightround_fleet.workbook import sheets_as_csv

MAX_BYTES = 128 * 2**20  # about a million visits
ROWS_BETWEEN_PROGRESS = 20_000
HEADINGS = {
    "code": ("code", "paper code", "nightround code"),
    "line 1": ("line 1", "code line 1"),
    "line 2": ("line 2", "code line 2"),
    "line 3": ("line 3", "code line 3"),
    "date": ("visit date", "date of visit", "visited", "visited on", "date", "day"),
    "site": ("site", "site name", "hospital", "clinic", "location"),
    "device": ("device", "device number", "device no", "device no."),
    "note": ("note", "notes", "comment", "comments", "remark", "remarks"),
}
_TOTAL = re.compile(r"(?:sub|grand)?\W*(?:totals?|sum)\b", re.IGNORECASE)


class Visit(NamedTuple):
    draft: Entry
    note: str = ""


class Refusal(NamedTuple):
    source: str
    problem: str


@dataclass
class SheetContents:
    visits: list[Visit] = field(default_factory=list)
    missed: list[MissedVisit] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def visit_of(copy: str, visited: str, site: str, source: str, note: str = "") -> Visit:
    decoded = decode(copy)
    draft = Entry(decoded, visited, _site(site), source, one_line(copy) if decoded.corrections else None)
    return Visit(draft, required(note, "note", MAX_REMARK) if note and one_line(note) else "")


def read_visits(
    path: Path,
    batch: SheetContents,
    *,
    day: str = "",
    site: str = "",
    order: str | None = None,
    say: Callable[[str], None],
) -> None:
    """Adds to the batch. `day` and `site` stand in where the file has none."""
    for table, name in _tables(path, ("code", "line 1")):
        days, sites = _column(table, "date", day, "--date"), _column(table, "site", site, "--site")
        dates = DateReader(days, order)
        batch.notices += [f"{name}: {inference}" for inference in dates.inferences]
        read_day = cache(lambda cell, dates=dates: dates.read(cell).isoformat())
        problems = _skipped(table)
        rows = zip(_codes(table), days, sites, _cells(table, "device"), _cells(table, "note"), strict=True)
        for done, (line, row) in enumerate(zip(table.lines, map(_Row._make, rows), strict=True), 1):
            try:
                _take(row, f"{name}, line {line}", read_day, batch)
            except NightroundError as error:
                problems[line] = str(error)
            if done % ROWS_BETWEEN_PROGRESS == 0:
                say(f"Read {done:,} of {len(table):,} rows")
        batch.refusals += _refusals(name, problems)


def read_devices(path: Path, site: str = "") -> tuple[dict[int, str], list[Refusal]]:
    """Each device number's site."""
    sites: dict[int, str] = {}
    refusals = []
    for table, name in _tables(path, ("device",)):
        problems = _skipped(table)
        rows = zip(table.lines, _column(table, "device"), _column(table, "site", site, "--site"), strict=True)
        for line, cell, place in rows:
            try:
                number = device_number(cell)
                if sites.setdefault(number, _site(place)).casefold() != one_line(place).casefold():
                    raise NightroundError(
                        f"An earlier row puts device {number} at {sites[number]!r}. Keep one."
                    )
            except NightroundError as error:
                problems[line] = str(error)
        refusals += _refusals(name, problems)
    return sites, refusals


class _Row(NamedTuple):
    code: str
    day: str
    site: str
    device: str
    note: str


def _take(row: _Row, source: str, read_day: Callable[[str], str], batch: SheetContents) -> None:
    try:
        visit = visit_of(row.code, read_day(row.day), row.site, source, row.note)
    except NightroundError:
        if _looks_like_a_code(row.code):
            raise
        if any(map(_TOTAL.match, row)) and not DateReader.is_date(row.day):
            return
        if not (row.code or row.note) and DateReader.is_date(row.day):
            raise UnreadableCodeError(
                'The code is missing. Fill it in, or say why, as in "no access".'
            ) from None
        if not re.search(r"\d", row.day):
            batch.notices.append(f"{source}: left out, since it has neither a date nor a code.")
            return
        why = required(" ".join((row.code, row.note)), "reason", MAX_REMARK)
        missed = MissedVisit(read_day(row.day), _site(row.site), _whole_number(row.device), why)
        batch.missed.append(missed)
        batch.notices.append(f'{source}: no code ("{why}"). Kept as a missed visit.')
    else:
        _check_device(row.device, visit.draft.device)
        batch.visits.append(visit)


def _looks_like_a_code(cell: str) -> bool:
    """Rather than like words. Three groups in four mix letters and digits."""
    words = re.findall(r"[^\W_]+", cell)
    mixed = sum(not (word.isalpha() or word.isdigit()) and len(word) > 3 for word in words)
    is_in_groups = all(len(word) == 4 and not word.islower() for word in words)
    is_spelt_out = len(words) > 20 and len("".join(words)) < 3 * len(words)
    return bool(words) and (is_in_groups or is_spelt_out or 3 * mixed >= len(words))


@cache
def _site(cell: str) -> str:
    return required(cell, "site")


def _skipped(table: TextTable) -> dict[int, str]:
    """A closing total is no mistake here."""
    return {line: problem for line, problem in table.skipped.items() if "marks a summary" not in problem}


def device_number(cell: str) -> int:
    if not 1 <= (number := _whole_number(cell) or 0) <= MAX_DEVICE:
        raise NightroundError(f"{cell[:60]!r} is not a device number. Give one from 1 to {MAX_DEVICE}.")
    return number


def _whole_number(cell: str) -> int | None:
    """A spreadsheet may have made 1,042 or 1042.0 of 1042."""
    number = re.fullmatch(r"(\d{1,9}|\d{1,3}(?:[.,'\s]\d{3}){1,2})(?:[.,]00?)?", cell)
    return int(re.sub(r"\D", "", number[1])) if number else None


def _refusals(name: str, problems: dict[int, str]) -> list[Refusal]:
    return [Refusal(f"{name}, line {line}", problem) for line, problem in sorted(problems.items())]


def _tables(path: Path, needs: Sequence[str]) -> Iterator[tuple[TextTable, str]]:
    """Of a workbook, each sheet that has one of the columns in `needs`."""
    wanted = [heading for headings in HEADINGS.values() for heading in headings]
    name = "standard input" if str(path) == "-" else one_line(path.name)
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise NightroundError(f'{path} is in a format that cannot be read. Save it as .xlsx or "CSV UTF-8".')
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        yield read_table(path, wanted, lenient=True, max_bytes=MAX_BYTES), name
        return
    sheets = [
        (read_table(text, wanted, lenient=True), one_line(title)) for title, text in sheets_as_csv(path)
    ]
    if not (fitting := [each for each in sheets if any(_heading(each[0], what) for what in needs)]):
        raise NightroundError(f"No sheet of {path} has a column {needs[0]!r}. Head one of them so.")
    for table, title in fitting:
        source = f"{name}, sheet {title}"
        yield replace(table, source=source), source


def _heading(table: TextTable, what: str) -> str | None:
    return next(filter(table.has, HEADINGS[what]), None)


def _cells(table: TextTable, what: str) -> list[str]:
    heading = _heading(table, what)
    return list(map(unguarded, table.text(heading))) if heading else [""] * len(table)


def _column(table: TextTable, what: str, default: str = "", option: str = "") -> list[str]:
    if not (default or _heading(table, what)):
        raise NightroundError(
            f"{table.source} has no column {what!r}. Its columns are: {_listed(table.columns)}. "
            f"Head one of them {what!r}{f', or give {option} for all rows' if option else ''}."
        )
    return [cell or default for cell in _cells(table, what)]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:20])


def _codes(table: TextTable) -> list[str]:
    if not _heading(table, "code") and _heading(table, "line 1"):
        lines = zip(_column(table, "line 1"), _column(table, "line 2"), _cells(table, "line 3"), strict=True)
        return [" ".join(each).strip() for each in lines]
    return _column(table, "code")


def _check_device(cell: str, device: int) -> None:
    """A column of the maker's own labels, such as SN-1042, says nothing about the number."""
    if cell and device and _whole_number(cell) not in (None, device):
        raise NightroundError(
            f"The code is from device {device}, but the row says {cell}. Check that it is in the right row."
        )
