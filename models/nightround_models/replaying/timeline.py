"""What the screen would have shown as the sessions went by, beside the truth where there are labels."""

from collections import deque
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from nightround.engine.figures import Estimate
from nightround.engine.summary import Recent
from nightround.stats.arrays import Floats

POINTS = 200
WIDEST_SPACING = 8192
LONGEST_WINDOW = 200_000  # sessions; more than the recent pools of any recipe hold


class TimelinePoint(NamedTuple):
    session: int
    estimate: float
    low: float
    high: float
    true_error: float | None
    """Of the same recent sessions."""


class Timeline:
    def __init__(self, pool: int) -> None:
        self.points: list[TimelinePoint] = []
        self._pool = pool
        self._losses: deque[float] = deque(maxlen=LONGEST_WINDOW)

    def spacing(self, sessions: int) -> int:
        """Between points, in data of this many sessions so far."""
        return self._pool * max(1, min(sessions // POINTS, WIDEST_SPACING) // self._pool)

    def add_truth(self, losses: Floats) -> None:
        self._losses.extendleft(losses.tolist())

    def mark(self, session: int, recent: Recent | None) -> None:
        if recent:
            error, truth = first_error(recent), list(islice(self._losses, recent.sessions))
            self.points.append(
                TimelinePoint(session, error.value, error.low, error.high, fmean(truth) if truth else None)
            )


def first_error(figures: Recent) -> Estimate:
    """A bundle's first metric is its first output's error."""
    return min(figures.estimates, key=lambda each: each.index)
