"""An audit as the privacy officer reads it, and as JSON."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from nightround.audit.findings import StoredField, StoredFile
from nightround.report.code import FIELDS

WIDTH = 100
NAME_WIDTH = 30
LEGEND = (
    "A session is one patient's visit. Its scores are kept only as sums over a pool of sessions, which is "
    "written once. A pool that is not full, or is a subgroup's, is mixed with secret decoys: made-up typical "
    'sessions. "Pool" below is the fewest sessions and decoys behind any value now in the field. A dash '
    "marks a field that is empty, or holds only counts, alarms, settings or the maker's names."
)


def as_json(state: Path, files: list[StoredFile]) -> dict[str, Any]:
    return {
        "ok": not any(file.problems for file in files),
        "state": str(state),
        "smallest_pool": _smallest_pool(files),
        "problems": list(_problems(files)),
        "files": list(map(asdict, files)),
        "paper_code": [field._asdict() for field in FIELDS],
    }


def as_text(state: Path, files: list[StoredFile]) -> str:
    lines = [f"NIGHTROUND AUDIT of {state}", "", *textwrap.wrap(LEGEND, WIDTH), ""]
    for file in files:
        lines += [f"FILE {file.name!r}: {file.bytes:,} bytes, readable by {file.readers}"]
        lines += _wrap("  ", file.meaning)
        if file.fields:
            lines += ["", *_table("Pool", _field_rows(file.fields))]
        lines.append("")
    lines += ["PAPER CODE: all that leaves the hospital. It is made from the summary alone.", ""]
    lines += [*_table("Bits", [(field.name, field.bits, field.meaning) for field in FIELDS]), ""]
    return "\n".join([*lines, *_verdict(files)])


def _verdict(files: list[StoredFile]) -> Iterator[str]:
    if problems := list(_problems(files)):
        yield "RESULT: UNEXPECTED CONTENT"
        for problem in problems:
            yield from _wrap("  - ", problem)
    else:
        smallest = _smallest_pool(files)
        pools = (
            f"The smallest pool covers {smallest} sessions and decoys." if smallest else "No pool is stored."
        )
        yield f"RESULT: nothing unexpected in {len(files)} files. {pools}"


def _problems(files: list[StoredFile]) -> Iterator[str]:
    return (f"{file.name!r}: {problem}" for file in files for problem in file.problems)


def _smallest_pool(files: list[StoredFile]) -> int | None:
    return min(filter(None, (field.smallest_pool for file in files for field in file.fields)), default=None)


def _field_rows(fields: list[StoredField]) -> Iterator[tuple[str, object, str]]:
    """A field is indented under the one that holds it."""
    depths: dict[str, int] = {}
    for field in fields:
        holder, _, own = field.name.rpartition(".")
        depths[field.name] = depth = depths.get(holder, -1) + 1
        yield "  " * depth + (own if depth else field.name), field.smallest_pool or "-", field.meaning


def _table(figure: str, rows: Iterable[tuple[str, object, str]]) -> Iterator[str]:
    for name, number, meaning in [("Field", figure, "Meaning"), *rows]:
        yield from _wrap(f"  {name:<{NAME_WIDTH}} {number!s:>5}  ", meaning)


def _wrap(lead: str, text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead)) or [lead]
