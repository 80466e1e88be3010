"""Visits and device lists from a spreadsheet's CSV. An unreadable row is named, and the rest go on."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from nightround.errors import NightroundError
from nightround.report.code import MAX_DEVICE, Correction, decode
from nightround.tables import Table, read_table
from nightround_fleet.dates import DateReader
from nightround_fleet.exports import unguarded
from nightround_fleet.records import MAX_REMARK, Entry, one_line, required

MAX_BYTES = 128 * 2**20  # about a million visits
ROWS_BETWEEN_PROGRESS = 20_000
HEADINGS = {
    "code": ("code", "paper code", "nightround code"),
    "line 1": ("line 1", "code line 1"),
    "line 2": ("line 2", "code line 2"),
    "date": ("visit date", "date of visit", "visited", "visited on", "date", "day"),
    "site": ("site", "site name", "hospital", "clinic", "location"),
    "device": ("device", "device number", "device no", "device no."),
    "note": ("note", "notes", "comment", "comments", "remark", "remarks"),
}


class Visit(NamedTuple):
    draft: Entry
    corrections: tuple[Correction, ...]
    note: str = ""


class Refusal(NamedTuple):
    source: str
    problem: str


@dataclass
class Batch:
    visits: list[Visit] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def visit_of(copy: str, visited: str, site: str, source: str, note: str = "") -> Visit:
    decoded = decode(copy)
    draft = Entry.draft(decoded, written=copy, visited=visited, site=required(site, "site"), source=source)
    return Visit(draft, decoded.corrections, required(note, "note", MAX_REMARK) if one_line(note) else "")


def read_visits(
    path: Path, *, day: str = "", site: str = "", order: str | None = None, say: Callable[[str], None]
) -> Batch:
    """`day` and `site` stand in where the file has none."""
    table, name = _read(path)
    days, sites = _column(table, "date", day, "--date"), _column(table, "site", site, "--site")
    dates = DateReader(days, order)
    read_day = cache(lambda cell: dates.read(cell).isoformat())
    batch, problems = Batch(notices=dates.inferences), dict(table.skipped)
    rows = zip(
        table.lines, _codes(table), days, sites, _cells(table, "device"), _cells(table, "note"), strict=True
    )
    for done, (line, copy, cell, place, device, note) in enumerate(rows, 1):
        try:
            visit = visit_of(copy, read_day(cell), place, f"{name}, line {line}", note)
            _check_device(device, visit.draft.device)
        except NightroundError as error:
            problems[line] = str(error)
        else:
            batch.visits.append(visit)
        if done % ROWS_BETWEEN_PROGRESS == 0:
            say(f"Read {done:,} of {len(table):,} rows")
    batch.refusals = _refusals(name, problems)
    return batch


def read_devices(path: Path, site: str = "") -> tuple[dict[int, str], list[Refusal]]:
    """Each device number's site."""
    table, name = _read(path)
    sites: dict[int, str] = {}
    problems = dict(table.skipped)
    rows = zip(table.lines, _column(table, "device"), _column(table, "site", site, "--site"), strict=True)
    for line, cell, place in rows:
        try:
            number = device_number(cell)
            if sites.setdefault(number, required(place, "site")).casefold() != one_line(place).casefold():
                raise NightroundError(f"An earlier row puts device {number} at {sites[number]!r}. Keep one.")
        except NightroundError as error:
            problems[line] = str(error)
    return sites, _refusals(name, problems)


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


def _read(path: Path) -> tuple[Table, str]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise NightroundError(f'{path} is a workbook. Save its sheet as "CSV UTF-8".')
    wanted = [heading for headings in HEADINGS.values() for heading in headings]
    table = read_table(path, wanted, lenient=True, max_bytes=MAX_BYTES)
    return table, "standard input" if str(path) == "-" else one_line(path.name)


def _heading(table: Table, what: str) -> str | None:
    return next(filter(table.has, HEADINGS[what]), None)


def _cells(table: Table, what: str) -> list[str]:
    heading = _heading(table, what)
    return list(map(unguarded, table.text(heading))) if heading else [""] * len(table)


def _column(table: Table, what: str, default: str = "", option: str = "") -> list[str]:
    if not (default or _heading(table, what)):
        raise NightroundError(
            f"{table.source} has no column {what!r}. Its columns are: {_listed(table.columns)}. "
            f"Head one of them {what!r}{f', or give {option} for all rows' if option else ''}."
        )
    return [cell or default for cell in _cells(table, what)]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:20])


def _codes(table: Table) -> list[str]:
    if not _heading(table, "code") and _heading(table, "line 1"):
        return list(map(" ".join, zip(_column(table, "line 1"), _column(table, "line 2"), strict=True)))
    return _column(table, "code")


def _check_device(cell: str, device: int) -> None:
    """A column of the maker's own labels, such as SN-1042, says nothing about the number."""
    if device and _whole_number(cell) not in (None, device):
        raise NightroundError(
            f"The code is from device {device}, but the row says {cell}. Check that it is in the right row."
        )
