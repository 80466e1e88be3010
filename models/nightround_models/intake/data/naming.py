"""Matches the names that a recipe gives, or leaves to custom, with those in its data files."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from nightround.bundle.specs import Columns
from nightround.errors import NightroundError
from nightround.tables import TextTable, fold
from nightround_models.intake.data.answers import no_answers, usual_answers
from nightround_models.intake.data.files import DataFile, listed
from nightround_models.intake.data.inputs import spare_columns
from nightround_models.intake.data.labels import usual_labels
from nightround_models.intake.data.opening import open_data

if TYPE_CHECKING:  # `replay` imports this package, and has no need of the recipe
    from nightround_models.recipe import Recipe

USUAL_NAMES = {
    "subject": (
        *("subject", "subjects", "subject_id", "patient", "patients", "patient_id"),
        *("participant", "participant_id", "mrn"),
    ),
    "session": ("session", "sessions", "session_id", "visit", "visit_id", "encounter_id", "stay_id"),
    "site": ("site", "sites", "site_id", "hospital", "centre", "center"),
}


def usual_name(file: DataFile | TextTable, role: str, taken: Collection[str]) -> str | None:
    """The first of a role's customary names that the file has, and that serves no other purpose."""
    others = set(map(fold, taken))
    return next((name for name in USUAL_NAMES[role] if file.has(name) and fold(name) not in others), None)


def open_reference(
    recipe: Recipe, model_inputs: Sequence[str], width: int | None
) -> tuple[DataFile, Columns]:
    """The file, and what it calls everything but the inputs, unless the recipe names those too.

    `width` is how many values the model takes, if that is known.
    """
    named = {output: keys.label or recipe.columns.label for output, keys in recipe.output_keys.items()}
    columns = Columns(
        labels=named, groups=recipe.groups, **recipe.columns.model_dump(exclude={"label"}, exclude_none=True)
    )
    file = open_data(recipe.reference, [*columns.inputs, *columns.roles, *recipe.channels, *model_inputs])
    require_named(file, recipe, ("subject", "session", "site", "group", "lengths"))
    inputs = set(map(fold, columns.inputs))
    labels, closed = {}, not isinstance(recipe.certified, Path)
    reserved = {fold(name) for keys in recipe.output_keys.values() for name in keys.answer}
    reserved |= {"output"} if recipe.certified is None else set()
    for output, names in named.items():
        _require(file, "label", names)
        if leaked := [name for name in names if fold(name) in inputs]:
            raise NightroundError(
                f"The recipe names {listed(leaked)} as a label and as an input. Correct it."
            )
        usual = [
            name
            for name in usual_labels(output, alone=len(named) == 1)
            if fold(name) not in inputs | reserved
        ]
        if found := names or tuple(filter(file.has, usual))[:1]:
            labels[output] = found
    # A patient's sessions that passed for strangers' would make the alarms trust the reference too much.
    taken = [*columns.inputs, *recipe.channels, *model_inputs, *chain.from_iterable(labels.values())]
    subject = recipe.columns.subject or usual_name(file, "subject", taken) or columns.subject
    columns = columns.model_copy(update={"labels": labels, "subject": subject})
    if file.tabular and not columns.inputs and len(spare := spare_columns(file, columns, width)) == width:
        taken += spare  # an input may be called "output"
    answers = {}
    for output, keys in recipe.output_keys.items():
        _require(file, "answer", keys.answer)
        answers[output] = keys.answer or usual_answers(file, output, len(named) == 1, closed, taken)
        if not answers[output] and recipe.certified is None:
            raise no_answers(file, [f"output_{output}" if recipe.outputs else "output"])
    return file, columns.model_copy(update={"answers": answers if all(answers.values()) else {}})


def require_named(file: DataFile, recipe: Recipe, roles: Collection[str]) -> None:
    """The usual names are optional, but one that the recipe gives must be there."""
    for role in roles:
        if name := getattr(recipe.columns, role):
            _require(file, role, [name])


def _require(file: DataFile, role: str, names: Sequence[str]) -> None:
    if absent := [name for name in names if not file.has(name)]:
        raise NightroundError(
            f"{file.source} has no {file.noun} {listed(absent)}, which the recipe names as `{role}`. "
            f"Use one of: {listed(file.names)}."
        )
