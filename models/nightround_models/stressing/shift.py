"""One way in which a hospital's data can differ from the maker's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from nightround.bundle.records import Inputs
from nightround.stats.arrays import Array, Floats

Alter: TypeAlias = Callable[[Inputs, np.random.Generator], Inputs]


@dataclass(frozen=True)
class Kind:
    title: str
    meaning: str
    family: Literal["none", "fault", "case mix", "synthetic"] = "fault"


@dataclass(frozen=True)
class Shift:
    """It alters the inputs, makes some sessions likelier than others, or changes the labels."""

    kind: Kind
    label: str
    """What it was applied to, and how strongly."""
    alter: Alter | None = None
    weights: Floats | None = None
    """Per session."""
    labels: dict[str, Array] | None = None
    culprit: str | int | None = None
    """The suspect that the monitor should name, where a single input is at fault."""


UNCHANGED = Shift(Kind("No change", "The data as they are, for comparison.", "none"), "as recorded")
