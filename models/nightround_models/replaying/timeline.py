"""What the screen would have shown as the sessions went by, beside the truth where there are labels."""

from collections import deque
from itertools import islice
from statistics import fmean
from typing import NamedTuple

import numpy as np

from nightround.bundle.specs import OutputSpec
from nightround.engine.engine import Engine
from nightround.engine.figures import first_error
from nightround_models.dataset import Dataset

POINTS = 200
WIDEST_SPACING = 8192
LONGEST_WINDOW = 400_000  # sessions; more than the recent pools of any recipe hold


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
        self._pool = self._next = pool
        self._losses: deque[float] = deque(maxlen=LONGEST_WINDOW)
        """The true loss of each verified session, the latest first."""

    def spacing(self, sessions: int) -> int:
        """Between points, in data of this many sessions so far."""
        return self._pool * max(1, min(sessions // POINTS, WIDEST_SPACING) // self._pool)

    def add_truth(self, data: Dataset, output: OutputSpec) -> None:
        losses = output.task.loss(data.answers[output.name], data.labels[output.name])
        self._losses.extendleft((np.bincount(data.session, losses) / np.bincount(data.session)).tolist())

    def mark(self, session: int, engine: Engine) -> None:
        if session >= self._next and (recent := engine.summary().recent):
            self._next = session + self.spacing(session)
            error, unsealed = first_error(recent.estimates), engine.everyone.unsealed
            truth = list(islice(self._losses, unsealed, unsealed + recent.sessions))
            self.points.append(
                TimelinePoint(session, error.value, error.low, error.high, fmean(truth) if truth else None)
            )
