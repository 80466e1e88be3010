"""What every function of the Python API returns, and every office command prints."""

import html
import io
import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nightround.errors import NightroundError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

PLOT_FORMATS = (".png", ".svg", ".pdf")
PLOT_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}


class Result(ABC):
    @abstractmethod
    def as_text(self) -> str:
        """What the command prints."""

    @abstractmethod
    def as_json(self) -> dict[str, Any]:
        """What the command prints with `--json`."""

    @abstractmethod
    def rows(self) -> list[dict[str, Any]]:
        """The main table, as flat rows."""

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd  # half a second that a command has no need of

        return pd.DataFrame(self.rows())

    def __repr__(self) -> str:
        return self.as_text()

    def __init_subclass__(cls) -> None:
        # Otherwise `dataclass` would write one that prints every array.
        cls.__repr__ = Result.__repr__  # type: ignore[method-assign]

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(index=False, max_rows=60, float_format="{:.4g}".format, na_rep="")
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'  # a name with two dollar signs is no formula
            f"<pre>{html.escape(self.as_text())}</pre>"
            f"<details><summary>As a table</summary>{table}</details></div>"
        )


class PlottedResult(Result):
    @abstractmethod
    def draw(self, figure: "Figure") -> None:
        """Onto an empty figure."""

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """A matplotlib figure, also saved if there is a path."""
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        class Shown(Figure):  # a notebook displays plain figures only once pyplot has made one
            def _repr_png_(self) -> bytes:
                self.savefig(picture := io.BytesIO(), format="png")
                return picture.getvalue()

        with rc_context(PLOT_STYLE):
            self.draw(figure := Shown(figsize=(11, 5.6), dpi=120, layout="constrained"))
            if path is not None:
                figure.savefig(plot_path(path))
        return figure


def plot_path(path: str | os.PathLike[str]) -> Path:
    """Call it before the work too, so that a bad name costs no time."""
    path = Path(path)
    if path.suffix.lower() not in PLOT_FORMATS:
        raise NightroundError(f"The plot's name must end in one of {', '.join(PLOT_FORMATS)}, unlike {path}.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def file_of(data: object) -> str | None:
    """None for data in memory."""
    return os.fspath(data) if isinstance(data, str | os.PathLike) else None
