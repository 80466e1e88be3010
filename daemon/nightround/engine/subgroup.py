"""A subgroup's pools.

Everyone's pool, a subgroup's, and everyone's less the other subgroups' are three views of one patient. So
that together they tell little more than the first, a subgroup always has decoys, many more of them, and
longer pools to bear their noise. How many decoys is secret too, so that its count shows nobody's group.
"""

import numpy as np

from nightround.bundle.load import Bundle
from nightround.engine.cohort import Cohort, Sealed
from nightround.stats.arrays import Ints
from nightround.stats.scores import Scores
from nightround.stats.tally import Pools

POOLS_LONG = 4
DECOYS_FOR_EACH_PATIENT = 5
COUNT_BLUR = 2  # times as many decoys as a pool has other patients may come or go


class Subgroup(Cohort):
    def __init__(self, bundle: Bundle, group: int, rng: np.random.Generator) -> None:
        super().__init__(bundle, group, rng)
        # A metric such as sensitivity in effect counts the ill, and so needs twice the cover.
        counts_the_ill = bool(self.baseline.decoys.at_risk.std(axis=0).any())
        self.usual_decoys = DECOYS_FOR_EACH_PATIENT * (1 + counts_the_ill) * (self._pool - 1)

    def add(self, scores: Scores, groups: Ints, ends: Ints, session: Ints) -> Sealed | None:
        """Takes its own of everyone's sealed pools, and closes its pools only at their `ends`.

        One that closed at its own last member would show which group that patient is in.
        """
        members = np.flatnonzero(groups == self.group)
        cuts, closing = [0], []
        for pool, count in enumerate(self.unsealed + np.searchsorted(members, ends, "right")):
            if count - cuts[-1] >= POOLS_LONG * self._pool:
                cuts.append(count)
                closing.append(pool)
        if not (patients := self._take(scores[members])):
            return None
        self._open = patients[np.arange(cuts[-1], len(patients))]
        return self._close(patients[: cuts[-1]], np.array(cuts[:-1]), session[closing]) if closing else None

    def seal(self, session: int) -> Sealed:
        """Also with no patient in it, since which subgroups were sealed would show who came."""
        patients = self._take(None) or self.baseline.decoys[:0]
        return self._close(patients, np.zeros(1, int), np.array([session]))

    def _close(self, patients: Scores, starts: Ints, session: Ints) -> Sealed:
        sums = self._sums(patients, starts) if patients else np.zeros((1, self.layout.width))
        blur = COUNT_BLUR * (self._pool - 1)
        hidden, surplus = zip(*(self._decoys.hide(row, self.usual_decoys, blur) for row in sums), strict=True)
        sessions = np.diff(starts, append=len(patients)) + surplus
        decoys = np.full_like(sessions, self.usual_decoys)
        pools = Pools(sessions, decoys, np.array(hidden), self._decoys.mean, self.layout)
        return self._seal(patients, starts, pools, session)
