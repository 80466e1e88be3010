"""What every function of the Python API returns, and every office command prints."""

import html
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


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

    def __init_subclass__(cls) -> None:
        # Otherwise `dataclass` would write one that prints every array.
        cls.__repr__ = lambda self: self.as_text()  # type: ignore[method-assign]

    def _repr_html_(self) -> str:
        table = self.to_frame().to_html(index=False, max_rows=60, float_format="{:.4g}".format, na_rep="")
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'  # a name with two dollar signs is no formula
            f"<pre>{html.escape(self.as_text())}</pre>"
            f"<details><summary>As a table</summary>{table}</details></div>"
        )
