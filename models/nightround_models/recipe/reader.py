"""Reads a recipe, and says how to mend one that is wrong."""

from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from nightround.errors import NightroundError, invalid_key
from nightround.toml_file import read_toml
from nightround_models.recipe.keys import Keys, Recipe, tolerance_key, tolerance_keys
from nightround_models.recipe.values import as_list


def read_recipe(path: Path | str | None = None, **keys: Any) -> Recipe:
    """From a file, from keywords, or from a file with keywords in place of some of its keys.

    A file's paths start from its own folder, and a keyword's from the working folder.
    """
    written, folder = (read_toml(Path(path)), Path(path).parent) if path else ({}, Path())
    try:
        context = {"folder": folder}
        return Recipe.model_validate(written | (_anchored(keys) if path else keys), context=context)
    except ValidationError as error:
        misspelt = [detail for detail in error.errors() if detail["type"] == "extra_forbidden"]
        lines = [line for detail in misspelt or error.errors() for line in _explain(detail).splitlines()]
        where = f"{path}: " if path else ""
        raise NightroundError("\n".join(f"{where}{line.rstrip('.')}." for line in lines[:10])) from None


def _anchored(keys: dict[str, Any]) -> dict[str, Any]:
    """Keywords with their paths made absolute."""

    def absolute(value: Any) -> Any:
        return Path(value).expanduser().absolute() if isinstance(value, str | Path) else value

    def anchor(key: str, value: Any) -> Any:
        if key == "verifiers":
            return [_anchored(each) if isinstance(each, dict) else absolute(each) for each in as_list(value)]
        if key in ("train", "reference") and isinstance(value, dict):
            return {name: absolute(each) for name, each in value.items()}
        if key == "training" and isinstance(value, dict):
            return _anchored(value)
        return absolute(value) if key in ("certified", "train", "reference", "path", "backbone") else value

    return {key: anchor(key, value) for key, value in keys.items()}


def _explain(detail: ErrorDetails) -> str:
    place = [step for step in detail["loc"] if isinstance(step, str) and step != "[key]"]
    if "tolerances" in place[:-1]:
        place[-2:] = [tolerance_key(place[-1])]
    if detail["type"] == "extra_forbidden" and (advice := _misplaced(*place)):
        return f"`{'.'.join(place)}` is not a key of the recipe. {advice}"
    known = _known_keys(_keys_of(place[0] if len(place) > 1 else None))
    return invalid_key({**detail, "loc": tuple(place)}, "a key of the recipe", known)


def _misplaced(*place: str) -> str | None:
    *tables, key = place
    if tables:
        return "Move it above the first [table]." if key in _known_keys(Recipe) else None
    homes = [table for table in Recipe.model_fields if key in _known_keys(_keys_of(table))]
    return f"It belongs under [{homes[0]}]." if homes else None


def _known_keys(table: type[Keys]) -> list[str]:
    return [
        key for name in table.model_fields for key in (tolerance_keys() if name == "tolerances" else [name])
    ]


def _keys_of(table: str | None) -> type[Keys]:
    annotation = Recipe.model_fields[table].annotation if table else None
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Keys)), Recipe)
