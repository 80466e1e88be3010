"""Matches the names that a recipe gives, or leaves to custom, with those in its data files."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from nightround.bundle.specs import Columns
from nightround.errors import NightroundError
from nightround.tables import Table, fold
from nightround_models.intake.files import DataFile, listed, open_data
from nightround_models.intake.labels import usual_labels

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


def usual_name(file: DataFile | Table, role: str, taken: Collection[str]) -> str | None:
    """The first of a role's customary names that the file has, and that serves no other purpose."""
    others = set(map(fold, taken))
    return next((name for name in USUAL_NAMES[role] if file.has(name) and fold(name) not in others), None)


def open_reference(recipe: Recipe, model_inputs: Sequence[str]) -> tuple[DataFile, Columns]:
    """The file, and what it calls everything but the inputs, unless the recipe names those too."""
    named = {output: keys.label or recipe.columns.label for output, keys in recipe.output_keys.items()}
    columns = Columns(
        labels=named, groups=recipe.groups, **recipe.columns.model_dump(exclude={"label"}, exclude_none=True)
    )
    file = open_data(recipe.reference, [*columns.inputs, *columns.roles, *recipe.channels, *model_inputs])
    require_named(file, recipe, ("subject", "session", "site", "group", "lengths"))
    inputs = set(map(fold, columns.inputs))
    labels = {}
    for output, names in named.items():
        _require(file, "label", names)
        if leaked := [name for name in names if fold(name) in inputs]:
            raise NightroundError(
                f"The recipe names {listed(leaked)} as a label and as an input. Correct it."
            )
        usual = [name for name in usual_labels(output, alone=len(named) == 1) if fold(name) not in inputs]
        if found := names or tuple(filter(file.has, usual))[:1]:
            labels[output] = found
    # A patient's sessions that passed for strangers' would make the alarms trust the reference too much.
    taken = [*columns.inputs, *recipe.channels, *model_inputs, *chain.from_iterable(labels.values())]
    subject = recipe.columns.subject or usual_name(file, "subject", taken) or columns.subject
    return file, columns.model_copy(update={"labels": labels, "subject": subject})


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
