"""A table without a recipe: which columns are inputs, and how text becomes numbers."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from nightround.errors import NightroundError
from nightround.stats.arrays import Array, Floats
from nightround.tables import TextTable, fold, is_missing, read_table
from nightround_models import progress
from nightround_models.dataset import Dataset, number_in_order
from nightround_models.generalization.scores import auroc
from nightround_models.intake import usual_name

ROLES = ("site", "y", "subject", "session", "group")
MOST_CATEGORIES = 50
SUSPICIOUS_AUROC = 0.9
_IDENTIFIER = re.compile(r"(.*[\W_]|patient|subject|record|stay|row)?id|index|mrn|unnamed.*", re.IGNORECASE)
_DATE = re.compile(r"(\d{1,4}([-/.])\w{1,3}\2\d{1,4}|\w{1,9}\.? \w{1,9}\.?,? \d{4})([ T]\d+:.*)?")
_NUMERAL = re.compile(r"[-+]?[\d\s.,']+(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class ColumnChoice:
    targets: Sequence[str] = ()
    """Several make a multi-label task. By default, `y`."""
    inputs: Sequence[str] = ()
    """Names, or spans such as `age..sbp`. By default, all columns that have no other role."""
    group: str | None = None


def read_columns(source: Path | IO[bytes], columns: ColumnChoice) -> tuple[Dataset, list[str]]:
    """The rows, and the names of the columns that are inputs."""
    table = read_table(source, wanted=[*ROLES, *columns.targets])
    if not len(table):
        raise NightroundError(f"{table.source} has a header but no rows.")
    site = _text(table, "site")
    if not columns.targets and not table.has("y"):
        raise NightroundError(
            f"{table.source} has no column 'y'. Name the outcome with --target and the inputs with --inputs. "
            f"Its columns are: {', '.join(table.columns[:100])}."
        )
    targets = columns.targets or ["y"]
    outcomes = np.column_stack([_outcome(table, name, len(targets) > 1) for name in targets])
    names = _named_inputs(table, columns.inputs, targets) or _default_inputs(table, targets)
    inputs = {name: _as_numbers(table, name) for name in names}
    progress.say(f"Inputs ({len(names)}): {', '.join(names)}")

    known = np.asarray(~np.isnan(outcomes).any(axis=1))
    for name, values in inputs.items():
        _warn_of_leak(name, values[known], outcomes[known])
    subject = _subjects(table, [*names, *targets])
    group = columns.group or ("group" if table.has("group") else None)
    data = Dataset(
        inputs={"x": np.hstack(list(inputs.values()), dtype=np.float32)},
        session=number_in_order(subject),
        subject=subject,
        labels={"y": outcomes if len(targets) > 1 else outcomes[:, 0]},
        site=site,
        group=_text(table, group) if group else None,
    )
    return data, names


def _named_inputs(table: TextTable, wanted: Sequence[str], targets: Sequence[str]) -> list[str]:
    def position(name: str) -> int:
        table.text(name)  # refuses a name that is absent or ambiguous
        columns = table.columns
        return columns.index(name) if name in columns else list(map(fold, columns)).index(fold(name))

    positions: list[int] = []
    for item in wanted:
        ends = [item] if table.has(item) else item.split("..")
        first, last = sorted((position(ends[0]), position(ends[-1])))
        positions += range(first, last + 1)
    names = [table.columns[index] for index in dict.fromkeys(positions)]
    if clash := [name for name in names if fold(name) in map(fold, (*targets, "site", "subject", "session"))]:
        raise NightroundError(
            f"{', '.join(clash)} cannot be an input: the outcome, site, subject and session never are. "
            "Change --inputs."
        )
    return names


def _default_inputs(table: TextTable, targets: Sequence[str]) -> list[str]:
    others = [name for name in table.columns if fold(name) not in map(fold, (*ROLES, *targets))]
    if list(map(fold, targets)) != ["y"]:
        raise NightroundError(
            "Name the inputs with --inputs, as in a,b,c or first..last, so that no other outcome is "
            f"taken for one. The columns to choose from are: {', '.join(others[:100])}."
        )
    identifiers = [name for name in others if _is_identifier(table, name)]
    if identifiers:
        progress.say(f"Left out as identifiers or dates (--inputs overrides this): {', '.join(identifiers)}")
    if identifiers == others:
        raise NightroundError(f"{table.source} has no column to use as an input. Add one, or use --inputs.")
    return [name for name in others if name not in identifiers]


def _is_identifier(table: TextTable, name: str) -> bool:
    cells = table.text(name)
    distinct = len(set(cells))
    is_serial = distinct == len(cells) and all(map(str.isdigit, cells))
    is_free_text = distinct > MOST_CATEGORIES and not _is_numeric(cells)
    is_date = any(cells) and all(_DATE.fullmatch(cell) for cell in set(cells) if not is_missing(cell))
    return bool(_IDENTIFIER.fullmatch(name)) or is_serial or is_free_text or is_date


def _is_numeric(cells: Sequence[str]) -> bool:
    """Mostly numbers. A stray word among them is then a mistake to report, not a category."""
    present = [cell for cell in set(cells) if not is_missing(cell)]
    return 2 * sum(1 for cell in present if _NUMERAL.fullmatch(cell)) >= len(present)


def _text(table: TextTable, name: str) -> Array:
    return np.array([unicodedata.normalize("NFKC", cell) for cell in table.text(name)])


def _categories(table: TextTable, name: str) -> tuple[Array, list[str]]:
    cells = np.array([cell.casefold().rstrip(".") for cell in _text(table, name).tolist()])
    categories = [cell for cell in np.unique(cells).tolist() if not is_missing(cell)]
    if len(categories) > MOST_CATEGORIES:
        raise NightroundError(
            f"Column {name!r} holds {len(categories):,} different texts, and at most {MOST_CATEGORIES} "
            "can be categories. Leave it out, or merge its rare values."
        )
    return cells, categories


def _as_numbers(table: TextTable, name: str) -> Floats:
    """(rows, 1) for a number, or a column of 0 and 1 for each category of a text."""
    if _is_numeric(table.text(name)):
        return table.numbers(name)[:, np.newaxis]
    cells, categories = _categories(table, name)
    return np.asarray(cells[:, np.newaxis] == np.array(categories), float)


def _outcome(table: TextTable, name: str, is_label: bool) -> Floats:
    if is_label or _is_numeric(table.text(name)):
        return table.numbers(name)
    cells, classes = _categories(table, name)
    progress.say(f"Classes, in order: {', '.join(classes)}")
    return np.array([classes.index(cell) if cell in classes else np.nan for cell in cells.tolist()])


def _subjects(table: TextTable, taken: Sequence[str]) -> Array:
    name = usual_name(table, "subject", taken) or ("session" if table.has("session") else None)
    if name is None:
        return np.arange(len(table))
    cells = [cell.casefold() for cell in table.text(name)]
    if blank := [row for row, cell in enumerate(cells) if is_missing(cell)]:
        raise table.error(blank[0], name, "is blank, so the row cannot be split by patient. Fill it in.")
    if name not in ROLES:
        progress.say(f"Rows with the same {name} stay together")
    return np.array(cells)


def _warn_of_leak(name: str, values: Floats, outcomes: Floats) -> None:
    findings = [outcome > outcome.min() for outcome in outcomes.T if len(set(outcome)) > 1]
    # A blank can give the outcome away too, as in a date of death.
    areas = [auroc(column, found) for column in np.nan_to_num(values, nan=-np.inf).T for found in findings]
    area = max((max(area, 1 - area) for area in areas), default=0.5)
    if area >= SUSPICIOUS_AUROC:
        progress.say(
            f"Warning: {name!r} alone predicts the outcome with an AUROC of {area:.2f}. "
            "If it is known only after the outcome, leave it out with --inputs."
        )
