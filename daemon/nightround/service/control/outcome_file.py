"""Reads a table of late outcomes. Only the named columns leave this module, and no message quotes a cell."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nightround.bundle.manifest import Manifest
from nightround.bundle.specs import OutputSpec
from nightround.errors import NightroundError
from nightround.scoring.admission import group_index
from nightround.service.control.requests import MAX_CASES
from nightround.stats.arrays import Array, Bools, Floats
from nightround.tables import TextTable, is_missing, read_table
from nightround.tasks.names import match_names

MAX_BYTES = 128 << 20
UNKNOWN_YET = "is missing or infinite. Leave out the cases whose outcome or output is not known yet."


class Chosen(NamedTuple):
    """What the command line names. Whatever it leaves out has a usual name."""

    output: str | None = None
    certified: Sequence[str] = ()
    outcome: Sequence[str] = ()
    group: str | None = None


def read_outcomes(source: Path, manifest: Manifest, chosen: Chosen) -> dict[str, object]:
    """The fields of a request to the daemon."""
    spec = _output(manifest, chosen.output)
    if spec.task.spatial:
        raise NightroundError("A table cannot hold masks. Send them with `send_outcomes`.")
    certified = [chosen.certified] if chosen.certified else _usual_certified(spec)
    outcome = [chosen.outcome] if chosen.outcome else _usual_outcome(spec, manifest)
    wanted = [name for names in (*certified, *outcome) for name in names]
    table = read_table(source, wanted, private=True, max_bytes=MAX_BYTES)
    certified_columns = _present(table, certified, "--certified")
    outcome_columns = _present(table, outcome, "--outcome")
    if not 0 < len(table) <= MAX_CASES:
        raise NightroundError(
            f"{table.source} has {len(table):,} cases. Send from {manifest.pool} to {MAX_CASES:,} at a time."
        )
    return {
        "output": spec.name,
        "certified": _as_the_model_gives(_predictions(table, certified_columns, spec), spec),
        "observed": _outcomes(table, outcome_columns, spec),
        "groups": _groups(table, chosen.group, manifest),
    }


def _output(manifest: Manifest, name: str | None) -> OutputSpec:
    matches = [spec for spec in manifest.outputs if not name or spec.name.casefold() == name.casefold()]
    if len(matches) != 1:
        names = ", ".join(spec.name for spec in manifest.outputs)
        raise NightroundError(f"Say with --output which output these outcomes are for: {names}.")
    return matches[0]


def _usual_certified(spec: OutputSpec) -> list[Sequence[str]]:
    one_each = [f"certified {part}" for part in spec.task.part_names]
    is_one_number = spec.width == (2 if spec.task.exclusive else 1)
    return [["certified"], one_each] if is_one_number else [one_each]


def _usual_outcome(spec: OutputSpec, manifest: Manifest) -> list[Sequence[str]]:
    is_one_value = spec.task.exclusive or spec.width == 1
    own = ["outcome"] if is_one_value else [f"outcome {part}" for part in spec.task.part_names]
    others = [["observed"]] if is_one_value else []
    return [own, *others, *filter(None, [manifest.columns.labels.get(spec.name)])]


def _present(table: TextTable, choices: Sequence[Sequence[str]], option: str) -> Sequence[str]:
    for names in choices:
        if all(map(table.has, names)):
            return names
    missing = ", ".join(repr(name) for name in choices[0] if not table.has(name))
    raise NightroundError(f"{table.source} has no column {missing}. Rename yours, or name it with {option}.")


def _predictions(table: TextTable, names: Sequence[str], spec: OutputSpec) -> Floats:
    rows = _numbers(table, names)
    if spec.task.exclusive and spec.width == 2 and len(names) == 1:
        rows = np.hstack([1 - rows, rows] if spec.positive else [rows, 1 - rows])
    _require_columns(rows.shape[1], spec.width, "--certified", spec)
    adding_up = ", or the classes do not add up to 1" * (spec.task.exclusive and len(names) > 1)
    problem = f"is not a probability from 0 to 1{adding_up}. Give probabilities, not percentages or logits."
    _refuse(table, ~spec.task.well_formed(rows), names[0], problem)
    return rows


def _as_the_model_gives(predictions: Floats, spec: OutputSpec) -> Floats | list[dict[str, float]]:
    """Named, since the file's order of classes need not be the model's."""
    if not spec.task.probabilities:
        return predictions
    return [dict(zip(spec.task.part_names, row, strict=True)) for row in predictions.tolist()]


def _outcomes(table: TextTable, names: Sequence[str], spec: OutputSpec) -> Array | list[str]:
    _require_columns(len(names), 1 if spec.task.exclusive else spec.width, "--outcome", spec)
    if not spec.task.probabilities:
        return _numbers(table, names)
    if not spec.task.exclusive:
        found = [match_names(set(table.text(name)), ("0", "1")) for name in names]
        return np.column_stack([_classes(table, *each, "01") for each in zip(names, found, strict=True)])
    classes = _classes(
        table, names[0], spec.task.class_indices(set(table.text(names[0]))), spec.task.part_names
    )
    return [spec.task.part_names[index] for index in classes]


def _classes(table: TextTable, name: str, meaning: dict[str, int], allowed: Sequence[str]) -> list[int]:
    cells = table.text(name)
    for row, cell in enumerate(cells):
        if cell not in meaning:
            problem = UNKNOWN_YET if is_missing(cell) else f"is not one of {', '.join(allowed)}. Correct it."
            raise table.error(row, name, problem)
    return [meaning[cell] for cell in cells]


def _numbers(table: TextTable, names: Sequence[str]) -> Floats:
    columns = [table.numbers(name) for name in names]
    for name, column in zip(names, columns, strict=True):
        _refuse(table, ~np.isfinite(column), name, UNKNOWN_YET)
    return np.column_stack(columns)


def _groups(table: TextTable, chosen: str | None, manifest: Manifest) -> list[str | None] | None:
    name = chosen or next(filter(table.has, ("group", manifest.columns.group)), None)
    if not (name and manifest.groups):
        return None
    cells = table.text(name)
    indexes = {cell: group_index(cell, manifest) for cell in set(cells)}
    unknown = np.array([indexes[cell] is None and not is_missing(cell) for cell in cells])
    _refuse(
        table, unknown, name, f"is not one of {', '.join(manifest.groups)}. Correct it, or leave it blank."
    )
    return [None if indexes[cell] is None else cell for cell in cells]


def _require_columns(given: int, needed: int, option: str, spec: OutputSpec) -> None:
    if given != needed:
        order = f", in the order {', '.join(spec.task.part_names)}" * (needed > 1)
        raise NightroundError(f"The output {spec.name!r} needs {option} for {needed} column(s){order}.")


def _refuse(table: TextTable, wrong: Bools, name: str, problem: str) -> None:
    if wrong.any():
        raise table.error(int(wrong.argmax()), name, problem)
