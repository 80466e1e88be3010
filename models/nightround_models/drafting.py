"""`init`, for Python and the command line: a first recipe, from a model and its data."""

import os
import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightround.errors import NightroundError
from nightround_models import intake
from nightround_models.intake import describe_shape, listed
from nightround_models.intake.draft import Files, draft_recipe
from nightround_models.intake.survey import ModelSurvey, survey
from nightround_models.recipe import read_recipe
from nightround_models.results import Result, file_of


@dataclass(frozen=True)
class InitResult(Result):
    """Stands for the recipe's file wherever a path will do."""

    recipe: Path
    found: ModelSurvey
    guessed_columns: tuple[str, ...]
    notes: tuple[str, ...]
    problem: str | None
    """Why the recipe will not build yet."""

    def __fspath__(self) -> str:
        return str(self.recipe)

    def as_json(self) -> dict[str, Any]:
        return {
            "recipe": str(self.recipe),
            "inputs": [spec.model_dump(mode="json") for spec in self.found.inputs],
            "outputs": self.rows(),
            "notes": self.notes,
            "problem": self.problem,
        }

    def rows(self) -> list[dict[str, Any]]:
        return [{"name": each.name, "task": each.kind, "tensor": each.tensor} for each in self.found.outputs]

    def as_text(self) -> str:
        found = self.found
        lines = [
            f"Wrote {self.recipe}, from {len(found.data):,} records in {found.data.sessions:,} sessions."
        ]
        lines += [
            f"  input   {spec.name}: {spec.dtype} {describe_shape(spec.shape)}" for spec in found.inputs
        ]
        lines += [
            f"  output  {output.tensor}: {output.kind}{', as logits' if output.logits else ''}"
            for output in found.outputs
        ]
        if self.guessed_columns:
            lines.append(f"  columns {listed(self.guessed_columns, 12)}: is this the model's order?")
        lines += [
            textwrap.fill(note, 100, initial_indent="- ", subsequent_indent="  ") for note in self.notes
        ]
        if self.problem:
            lines.append(f"\nIt will not build yet. {self.problem}")
        lines.append("\nRead the lines marked CHECK, and set `tolerance` from your risk file. Then run:")
        return "\n".join([*lines, f"  nightround build {shlex.quote(str(self.recipe))} --out bundle"])


def init(
    model: str | os.PathLike[str],
    data: str | os.PathLike[str],
    *,
    train: str | os.PathLike[str] | None = None,
    verifiers: Sequence[str | os.PathLike[str]] = (),
    label: str | Sequence[str] = (),
    inputs: str | Sequence[str] = (),
    out: str | os.PathLike[str] = "recipe.toml",
) -> InitResult:
    """Write a commented recipe for an ONNX model and its reference data. It never overwrites one."""
    files = Files(
        _file(out),
        _file(model),
        _file(data),
        None if train is None else _file(train),
        list(map(_file, verifiers)),
    )
    if files.recipe.exists():
        raise NightroundError(f"{out} already exists, and was left as it is. Choose another name with --out.")
    found = survey(files.certified, files.reference, _names(label), _names(inputs))
    text = draft_recipe(found, files)
    files.recipe.parent.mkdir(parents=True, exist_ok=True)
    with files.recipe.open("x", encoding="utf-8") as stream:
        stream.write(text)
    try:
        notes, problem = tuple(intake.prepare(read_recipe(files.recipe)).notes), None
    except NightroundError as error:
        notes, problem = (), str(error)
    evident = inputs or found.columns.inputs == tuple(spec.name for spec in found.inputs)
    return InitResult(files.recipe, found, () if evident else found.columns.inputs, notes, problem)


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _file(given: object) -> Path:
    if (path := file_of(given)) is None:
        raise NightroundError(
            f"A recipe names files, so `init` cannot take a {type(given).__name__}. Save it first, "
            "or give it to `build` with the recipe's keys as keywords."
        )
    return Path(path)
