"""Tallies: all that is ever kept of a run of sessions."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from nightround.stats.arrays import Floats

SMALLEST_POOL = 11


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums over sessions and the decoys among them. There is no tally of fewer than `SMALLEST_POOL`."""

    sessions: int
    decoys: int
    sums: Floats

    def __post_init__(self) -> None:
        if min(self.sessions, self.decoys) < 0 or self.sessions + self.decoys < SMALLEST_POOL:
            raise ValueError(f"a tally covers at least {SMALLEST_POOL} sessions and decoys")
        if self.sums.ndim != 1 or not np.isfinite(self.sums).all():
            raise ValueError("a tally is one row of finite sums")

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.sessions + other.sessions, self.decoys + other.decoys, self.sums + other.sums)


def merge(tallies: Iterable[Tally]) -> Tally:
    first, *others = tallies
    return sum(others, first)


class Layout:
    """Names the cells of a tally: each name is a run of cells with a shape."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.shapes = dict(shapes)
        self._runs: dict[str, slice] = {}
        self.width = 0
        for name, shape in shapes.items():
            self._runs[name] = slice(self.width, self.width + math.prod(shape))
            self.width += math.prod(shape)

    def view(self, cells: Floats, name: str) -> Floats:
        """The named cells of one row or of many, in their own shape. Writing to it writes to `cells`."""
        return cells[..., self._runs[name]].reshape(cells.shape[:-1] + self.shapes[name])

    def join(self, parts: Mapping[str, Floats]) -> Floats:
        """Rows of cells from parts that each have a row per session."""
        return np.hstack([parts[name].reshape(len(parts[name]), -1) for name in self.shapes])
