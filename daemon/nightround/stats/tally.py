"""Tallies: all that is ever kept of a run of sessions."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from nightround.stats.arrays import Floats, Ints

SMALLEST_POOL = 11


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums over sessions and the decoys among them. There is no tally of fewer than `SMALLEST_POOL`."""

    sessions: int
    """A subgroup's is off by the secret part of its decoys' number, and so may even be negative."""
    decoys: int
    sums: Floats

    def __post_init__(self) -> None:
        if self.decoys < 0 or self.sessions + self.decoys < SMALLEST_POOL:
            raise ValueError(f"a tally covers at least {SMALLEST_POOL} sessions and decoys")
        if self.sums.ndim != 1 or not np.isfinite(self.sums).all():
            raise ValueError("a tally is one row of finite sums")

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.sessions + other.sessions, self.decoys + other.decoys, self.sums + other.sums)


def merge(tallies: Iterable[Tally]) -> Tally:
    first, *others = tallies
    return sum(others, first)


class Layout:
    """Names the fields of a tally: each is a run of sums with a shape."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        self.shapes = dict(shapes)
        self._runs: dict[str, slice] = {}
        self.width = 0
        for name, shape in shapes.items():
            self._runs[name] = slice(self.width, self.width + math.prod(shape))
            self.width += math.prod(shape)

    def view(self, sums: Floats, name: str) -> Floats:
        """A field of one row or of many, in its own shape. Writing to it writes to `sums`."""
        return sums[..., self._runs[name]].reshape(sums.shape[:-1] + self.shapes[name])

    def join(self, parts: Mapping[str, Floats]) -> Floats:
        """Rows from fields that each have a row per session."""
        return np.hstack([parts[name].reshape(len(parts[name]), -1) for name in self.shapes], dtype=float)


@dataclass(frozen=True)
class Net:
    """Sums with the decoys' expected share taken off. Their noise remains."""

    sessions: int
    decoys: int
    sums: Floats
    layout: Layout

    def sum(self, name: str) -> Floats:
        return self.layout.view(self.sums, name)

    def mean(self, name: str) -> Floats:
        return self.sum(name) / self.sessions


@dataclass(frozen=True)
class Pools:
    """Consecutive sealed pools, as the alarms judge them. Every array has a row per pool."""

    sessions: Ints
    decoys: Ints
    sums: Floats
    """Decoys included."""
    decoy_mean: Floats
    """One row: what a decoy adds on average."""
    layout: Layout

    def __len__(self) -> int:
        return len(self.sessions)

    def tally(self, pool: int) -> Tally:
        return Tally(int(self.sessions[pool]), int(self.decoys[pool]), self.sums[pool])

    def usual(self, name: str) -> Floats:
        return self.layout.view(self.decoy_mean, name)

    def net(self, name: str) -> Floats:
        """A field's sums, less the decoys' expected share."""
        return self.layout.view(self.sums, name) - np.multiply.outer(self.decoys, self.usual(name))
