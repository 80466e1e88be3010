"""CSV in which text stays text, whatever a spreadsheet would like to make of it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# A formula, or what would become a number or a date, as the tags 3E10, 0042 and DEC9 would.
_FORMULA = r"""[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20]"""
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_VALUE = rf"0\d+|\d+[eE]\d+|\d+[-/ ]?{_MONTH}|{_MONTH}[-/ ]?\d+|\d+[-/]\d+"
_RISKY = f"(?='*(?:{_FORMULA}|(?:{_VALUE})$))"
# A spreadsheet that expects semicolons starts a new cell after each.
_UNGUARDED, _GUARDED = re.compile(f"(^|;){_RISKY}"), re.compile(f"(^|;)'{_RISKY}")


def guarded(text: str) -> str:
    """An apostrophe makes a spreadsheet take what follows as text."""
    return _UNGUARDED.sub(r"\1'", text)


def unguarded(text: str) -> str:
    return _GUARDED.sub(r"\1", text) if "'" in text else text


def csv_text(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    text.write("\ufeff")  # without it, Excel garbles accents
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, list | tuple | dict):
        value = " | ".join(value)
    return guarded(value) if isinstance(value, str) else value
