"""Visit dates as people and spreadsheets write them. One that could be read in two ways is never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta

from nightround.errors import NightroundError

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
EARLIEST, LATEST = date(2000, 1, 1), date(2099, 12, 31)
MAX_LENGTH = 60

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:end]: at for at, name in enumerate(_MONTHS.split(), 1) for end in (3, 4, None)}
_TIME = re.compile(r"(?:t|,?\s+(?:at\s+)?)\d{1,2}:\d\d.*")
_FILLER = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|\bof\b|^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_PART = re.compile(r"[0-9]+|[a-z]+")
_SPREADSHEET_DAYS = re.compile(r"(\d{5})(?:[.,]\d+)?")
_SPREADSHEET_EPOCH = date(1899, 12, 30)


class DateReader:
    """Reads the dates of one column. 25/03/2026 in one row settles 04/03/2026 in another."""

    def __init__(self, cells: Iterable[str] = (), order: str | None = None) -> None:
        self.inferences: list[str] = []
        """What was concluded from the column, for the user to see."""
        self._order = order
        self._readings = {cell: _readings(cell, order) for cell in dict.fromkeys(cells)}
        self._orders: dict[str, set[str]] = {}
        witnesses = {}
        for cell, readings in self._readings.items():
            orders = self._orders.setdefault(_shape(cell), set(ORDERS))
            if readings and not orders <= set(readings):
                orders.intersection_update(readings)
                witnesses[_shape(cell)] = cell
        doubtful = {_shape(cell) for cell, each in self._readings.items() if len(set(each.values())) > 1}
        for shape in sorted(doubtful):
            if len(self._orders[shape]) == 1:
                (found,) = self._orders[shape]
                self.inferences.append(f"Dates were read {ORDERS[found]}, as {witnesses[shape]!r} shows.")

    @staticmethod
    def is_date(cell: str) -> bool:
        return bool(_readings(cell, None))

    def read(self, cell: str, *, future: bool = False) -> date:
        if not cell.strip():
            raise NightroundError("The date is missing. Fill it in.")
        readings = self._readings.get(cell) or _readings(cell, self._order)
        orders = self._orders.get(_shape(cell), set(ORDERS))
        if orders >= {"dmy", "mdy"} and _shape(cell).startswith("9.9."):
            orders = {"dmy"}  # those who write dots put the day first
        days = sorted({day for order, day in readings.items() if order in orders} or set(readings.values()))
        if not days:
            hint = f" written {ORDERS[self._order]}" if self._order else ""
            raise NightroundError(f"{cell[:MAX_LENGTH]!r} is not a date{hint}. Write it like 2026-03-25.")
        if len(days) > 1:
            raise NightroundError(
                f"The date {cell!r} is ambiguous: it could be {' or '.join(map(in_words, days))}. "
                f"Write it like {days[0]}, or give --dates {' or --dates '.join(readings)}."
            )
        latest = LATEST if future else date.today() + timedelta(days=1)  # it is tomorrow somewhere
        if not EARLIEST <= days[0] <= latest:
            when = "too long ago" if days[0] < EARLIEST else "in the future"
            raise NightroundError(f"The date {cell!r} reads as {in_words(days[0])}, {when}. Correct it.")
        return days[0]


def in_words(day: date | str) -> str:
    day = date.fromisoformat(day) if isinstance(day, str) else day
    return f"{day.day} {day:%b %Y}"


def _bare(cell: str) -> str:
    return _FILLER.sub("", _TIME.sub("", cell[:MAX_LENGTH].strip().casefold())).strip(" ,'")


def _shape(cell: str) -> str:
    """What dates from one hand have in common."""
    return re.sub(r"\d+", "9", re.sub(r"^\d{4}", "year", _bare(cell))).replace(". ", ".")


def _readings(cell: str, order: str | None) -> dict[str, date]:
    """For each order of day, month and year that makes sense of the cell, the date that it gives."""
    text = _bare(cell)
    if text == "today":
        return dict.fromkeys(ORDERS, date.today())
    if days := _SPREADSHEET_DAYS.fullmatch(text):
        return dict.fromkeys(ORDERS, _SPREADSHEET_EPOCH + timedelta(days=int(days[1])))
    parts = _PART.findall(re.sub(r"^(20\d\d)(\d\d)(\d\d)$", r"\1-\2-\3", text))
    if len(parts) != 3:
        return {}
    readings = {}
    for each in _possible_orders(text, parts, order):
        year, month, day = (parts[each.index(unit)] for unit in "ymd")
        with suppress(ValueError, OverflowError):
            if len(year) in (2, 4):
                readings[each] = date(
                    int(f"20{year}"[-4:]), _MONTH_NUMBERS.get(month) or int(month), int(day)
                )
    return readings


def _possible_orders(text: str, parts: list[str], given: str | None) -> list[str]:
    if re.fullmatch(r"\d{4}", parts[0]):
        return ["ymd"]
    if given and "".join(parts).isdigit():
        return [given]
    return list(ORDERS) if re.fullmatch(r"\d\d-\d\d-\d\d", text) else ["dmy", "mdy"]
