"""Later visits by patients who have been counted once.

A patient who entered pool after pool could be worked out from their sums. So these visits are judged by the
same alarms, in pools of different patients, but in RAM alone.
"""

import numpy as np

from nightround.bundle.load import Bundle
from nightround.engine import summarise
from nightround.engine.cohort import Sealed
from nightround.engine.everyone import Everyone
from nightround.stats.arrays import Ints
from nightround.stats.scores import Scores


class Returning(Everyone):
    def __init__(self, bundle: Bundle, rng: np.random.Generator) -> None:
        super().__init__(bundle, rng)
        self._bundle = bundle
        self._members: set[int] = set()

    def add_visits(self, scores: Scores, marks: Ints, session: Ints) -> Sealed | None:
        """A mark stands for a patient, who counts once in a pool."""
        rows = []
        for row, mark in enumerate(marks.tolist()):
            if mark not in self._members:
                rows.append(row)
                self._members.add(mark)
                if len(self._members) == self._pool:
                    self._members.clear()
        return self.add(scores[np.array(rows)], session[rows]) if rows else None

    def looks_troubled(self) -> bool:
        """The screen's figures leave these visits out, so they must not be taken to vouch for them."""
        recent = summarise.recent([self], self._bundle)
        doubtful = recent and (not recent.trusted or any(each.past_limit for each in recent.estimates))
        return self.troubled or bool(doubtful)

    def start_afresh(self) -> None:
        super().start_afresh()
        self._members.clear()
        self._take(None)
