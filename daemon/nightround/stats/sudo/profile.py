"""SUDO's result: a discrepancy for each range of the model's probability, and what follows from it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from nightround.stats.arrays import Bools, Floats, Ints

INTERVALS = 10
Verdict = Literal["reliable", "mixed", "not assessable"]


def interval_of(probabilities: Floats, intervals: int = INTERVALS) -> Ints:
    """The range (low, high] that holds the second class's probability or, of more classes, the largest."""
    cut_on = probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities.max(axis=1)
    # The allowance keeps a vote share such as 0.3 in one range, be it stored in 32 bits or in 64.
    return np.searchsorted(np.arange(1, intervals) / intervals + 1e-7, cut_on).clip(max=intervals - 1)


@dataclass(frozen=True)
class Profile:
    """Every array has an entry per range.

    Of two classes, a positive discrepancy says that the range looks like the first and a negative one like
    the second. Of more, a positive one says that it looks like the predicted class, and not like a rival.
    """

    low: Floats
    high: Floats
    count: Floats
    discrepancy: Floats
    """NaN where the range is not assessable."""
    standard_error: Floats
    cutoff: float
    classes: int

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
    def verdicts(self) -> list[Verdict]:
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
