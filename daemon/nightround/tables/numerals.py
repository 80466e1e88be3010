"""Numbers as they are written in cells."""

import re
from collections.abc import Collection, Iterator, Sequence

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "?", "-", "."})

EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER_BY_DECIMAL_MARK = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}'\s]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, thousands in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in MISSING


def first_decimal_mark(cells: Collection[str] | Iterator[str]) -> str | None:
    """The decimal mark of the first cell that is a number under one convention only."""
    for cell in cells:
        marks = [mark for mark, number in _NUMBER_BY_DECIMAL_MARK.items() if number.fullmatch(cell)]
        if len(marks) == 1:
            return marks[0]
    return None


def plain_line(cells: Sequence[str], mark: str) -> str:
    """Cells as numpy's parser takes them. It refuses the other mark, which may be a thousands separator."""
    line = "|".join(cells)
    if "" in cells or "NA" in cells:
        line = "|".join(["nan" if cell in ("", "NA") else cell for cell in cells])
    return line if mark == "." else line.replace(".", "?").replace(",", ".")


def parse_number(cell: str, mark: str) -> float:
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
