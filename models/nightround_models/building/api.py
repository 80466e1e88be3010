"""`build`, for Python and the command line."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from nightround_models.building import describe
from nightround_models.building.assemble import Built, build_bundle
from nightround_models.recipe import Recipe, read_recipe
from nightround_models.results import Result


@dataclass(frozen=True)
class BuildResult(Built, Result):
    """Stands for the bundle's folder wherever a path will do."""

    recipe: Recipe

    @property
    def folder(self) -> Path:
        return self.bundle.folder

    def __fspath__(self) -> str:
        return str(self.folder)

    def as_text(self) -> str:
        return describe.as_text(self)

    def as_json(self) -> dict[str, Any]:
        return describe.as_json(self)

    def rows(self) -> list[dict[str, Any]]:
        return list(self.as_json()["measures"])


def build(
    recipe: str | os.PathLike[str] | None = None, out: str | os.PathLike[str] = "bundle", **keys: Any
) -> BuildResult:
    """Turn a recipe into a bundle in the folder `out`, replacing an earlier bundle there.

    Any key of the recipe may be a keyword, with or without a file. Data may then be a DataFrame or a mapping
    of arrays, and `certified` a callable.
    """
    settled = read_recipe(None if recipe is None else Path(recipe), **keys)
    # The order of a threaded sum depends on the number of cores, and a bundle must not.
    with threadpool_limits(1, "blas"):
        return BuildResult(**vars(build_bundle(settled, Path(out))), recipe=settled)
