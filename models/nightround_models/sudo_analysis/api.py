"""`sudo`, for Python and the command line."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from nightround.bundle.load import Bundle
from nightround.errors import NightroundError, invalid_key
from nightround.scoring.scorer import Scorer
from nightround_models import intake
from nightround_models.results import PlottedResult, file_of, plot_path
from nightround_models.sudo_analysis import describe
from nightround_models.sudo_analysis.field import examine
from nightround_models.sudo_analysis.study import SudoSettings, SudoStudy, study, watched_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class SudoResult(SudoStudy, PlottedResult):
    file: str | None

    def as_text(self) -> str:
        return describe.as_text(self, self._title)

    def as_json(self) -> dict[str, Any]:
        return {"file": self.file, **describe.as_json(self)}

    def rows(self) -> list[dict[str, Any]]:
        return list(self.as_json()["intervals"])

    def draw(self, figure: "Figure") -> None:
        from nightround_models.sudo_analysis.plot import draw

        draw(self, self._title, figure)

    @property
    def _title(self) -> str:
        return f"SUDO of {self.model}" + (f" on {Path(self.file).name}" if self.file else "")


def sudo(
    bundle: str | os.PathLike[str],
    data: intake.Data,
    *,
    plot: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> SudoResult:
    """Show, without labels, which ranges of the model's probability hold a mixture of classes.

    The settings are the command's options: `metric`, `intervals`, `equal_count`, `draw_size`, `repeats`,
    `cutoff` and `seed`. `plot` is a picture to save.
    """
    try:
        chosen = SudoSettings(**settings)
    except ValidationError as error:
        problem = invalid_key(error.errors()[-1], "a setting of SUDO", SudoSettings.model_fields)
        raise NightroundError(problem) from None
    picture = plot_path(plot) if plot else None
    loaded = Bundle.load(Path(bundle))
    output = watched_output(loaded)
    field = examine(
        Scorer(loaded), intake.DataReader.of(loaded.manifest).chunks(data, labelled=False), output
    )
    try:
        found = study(loaded, field, chosen)
    except ValueError as reason:
        raise NightroundError(
            f"SUDO cannot run on this bundle's reference: {reason}. Try another draw size or metric, "
            "or build with a larger reference."
        ) from None
    result = SudoResult(**vars(found), file=file_of(data))
    if picture:
        result.plot(picture)
    return result
