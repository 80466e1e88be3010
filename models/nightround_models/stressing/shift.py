"""One way in which a hospital's data can differ from the maker's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from nightround.bundle.records import Inputs
from nightround.stats.arrays import Array, Floats

FEWEST_SESSIONS = 20  # fewer say little of the true error

Alter: TypeAlias = Callable[[Inputs, np.random.Generator], Inputs]
Labels: TypeAlias = dict[str, Array]


@dataclass(frozen=True)
class ShiftKind:
    title: str
    meaning: str
    family: Literal["none", "fault", "case mix", "synthetic"] = "fault"
    moves_subject: bool = False
    """A mask must then move with it. Such a fault draws no random numbers."""


@dataclass(frozen=True)
class DataShift:
    """It alters the inputs, makes some sessions likelier than others, or changes the labels."""

    kind: ShiftKind
    label: str
    """What it was applied to, and how strongly."""
    alter: Alter | None = None
    weights: Floats | None = None
    """Per session."""
    relabel: Callable[[Labels], Labels] = dict
    culprit: str | int | None = None
    """The suspect that the monitor should name, where a single input is at fault."""


UNCHANGED = DataShift(ShiftKind("No change", "The data as they are, for comparison.", "none"), "as recorded")
