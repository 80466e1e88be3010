"""SUDO's result: a discrepancy for each range of the model's probability, and what follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nightround.stats.arrays import Bools, Floats, Ints

INTERVALS = 10
MOST_OUTSIDE = 0.25  # of records unlike the reference; probes that learnt there can say nothing about more
RangeVerdict = Literal["reliable", "mixed", "not assessable"]


def ranked_probability(probabilities: Floats) -> Floats:
    """What the ranges are cut on: the second class's probability or, of more classes, the largest."""
    return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities.max(axis=1)


def claimed_class(probabilities: Floats) -> Ints:
    """The class that a positive discrepancy speaks for."""
    two_classes = probabilities.shape[1] == 2
    return np.zeros(len(probabilities), np.intp) if two_classes else probabilities.argmax(axis=1)


def edges_of(intervals: int | Sequence[float]) -> Floats:
    """From a number of ranges of equal width, or from the probabilities at which to cut."""
    if isinstance(intervals, int | np.integer):
        return np.arange(intervals + 1) / max(intervals, 1)
    return np.unique([0.0, *intervals, 1.0])


def equal_count_cuts(probabilities: Floats, intervals: int = INTERVALS) -> list[float]:
    """Cuts that fill every range alike. Ranges of equal width leave an overconfident model's middle thin."""
    cuts = np.quantile(ranked_probability(probabilities), edges_of(intervals)[1:-1], method="lower")
    return [cut for cut in np.unique(cuts.round(6)).tolist() if 0 < cut < 1] or [0.5]


def interval_of(probabilities: Floats, intervals: int | Sequence[float] = INTERVALS) -> Ints:
    """Ranges hold their upper edge. The first also holds 0."""
    # The allowance keeps a vote share such as 0.3 in one range, be it stored in 32 bits or in 64.
    return np.searchsorted(edges_of(intervals)[1:-1] + 1e-7, ranked_probability(probabilities))


@dataclass(frozen=True)
class Profile:
    """`edges` run from 0 to 1. Every other array has an entry per range.

    Of two classes, a positive discrepancy says that the range looks like the first and a negative one like
    the second. Of more, a positive one says that it looks like the predicted class, and not like a rival.
    """

    edges: Floats
    count: Floats
    discrepancy: Floats
    """NaN where the range is not assessable."""
    standard_error: Floats
    cutoff: float
    classes: int

    @property
    def low(self) -> Floats:
        return self.edges[:-1]

    @property
    def high(self) -> Floats:
        return self.edges[1:]

    @property
    def assessable(self) -> Bools:
        return np.asarray(~np.isnan(self.discrepancy))

    @property
    def reliability(self) -> Floats:
        """How clearly each range holds one class."""
        return np.abs(self.discrepancy) if self.classes == 2 else self.discrepancy.clip(min=0)

    @property
    def mixed(self) -> Bools:
        return self.reliability < self.cutoff

    @property
    def verdicts(self) -> list[RangeVerdict]:
        return [
            "mixed" if mixed else "reliable" if assessable else "not assessable"
            for mixed, assessable in zip(self.mixed, self.assessable, strict=True)
        ]

    def mixed_share(self, count: Floats | None = None) -> float | None:
        """The share of predictions in the mixed ranges, or None if most lie where there is no verdict.

        `count` gives other predictions to apply the verdicts to: the latest ones, or the reference's.
        """
        count = (self.count if count is None else count).clip(min=0)
        if count[self.assessable].sum() <= count.sum() / 2:
            return None
        return float(count[self.mixed].sum() / count.sum())

    def curve(self) -> tuple[Floats, Floats]:
        """Completeness and reliability as ranges are admitted, from the most confident inwards."""
        depth = (np.minimum(self.high, 1 - self.low) if self.classes == 2 else 1 - self.low).round(12)
        sides = [self.low < 0.5, self.high > 0.5] if self.classes == 2 else [self.high > 0]
        points = [(0.0, 1.0)]
        for deepest in np.unique(depth[self.count > 0]):
            admitted = depth <= deepest
            judged = [self.reliability[side & admitted & self.assessable] for side in sides]
            if means := [side.mean() for side in judged if len(side)]:
                points.append((self.count[admitted].sum() / self.count.sum(), float(np.mean(means))))
        completeness, reliability = np.transpose(points)
        return completeness, reliability

    @property
    def aurcc(self) -> float | None:
        """The area under the reliability-completeness curve, or None if no range is assessable."""
        completeness, reliability = self.curve()
        return float(np.trapezoid(reliability, completeness)) if self.assessable.any() else None

    def gap(self, other: "Profile") -> tuple[Floats, Floats]:
        """Per range, this subgroup's discrepancy less another's, and the standard error of that."""
        return self.discrepancy - other.discrepancy, np.hypot(self.standard_error, other.standard_error)
