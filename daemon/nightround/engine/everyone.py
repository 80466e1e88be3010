"""Everyone's pools: a fixed number of patients each, or fewer and decoys for the rest."""

import numpy as np

from nightround.bundle.load import Bundle
from nightround.engine.cohort import Cohort, Sealed
from nightround.stats.arrays import Bools, Ints
from nightround.stats.novelty import CHANNEL_STAT_LIMIT
from nightround.stats.scores import Scores
from nightround.stats.tally import Pools

ALIKE_VARIANCE = 1 / 3  # of the reference's, in every channel statistic at once
FREELY_VARYING = 0.4  # the most ties of a statistic that is no category
FEWEST_TO_TELL = 3  # such statistics; with fewer, different patients are often alike by chance


class Everyone(Cohort):
    def __init__(self, bundle: Bundle, rng: np.random.Generator) -> None:
        super().__init__(bundle, None, rng)
        self._varying = (self.baseline.variation.ties < FREELY_VARYING).ravel()

    def add(self, scores: Scores, session: Ints) -> Sealed | None:
        """`session` numbers the rows of `scores`."""
        ends = np.arange(self._pool - self.unsealed - 1, len(scores), self._pool)
        patients, full = self._take(scores) or scores, len(ends) * self._pool
        self._open = patients[np.arange(full, len(patients))]  # a copy, which lets the rest go
        return self._close(patients[:full], np.arange(0, full, self._pool), session[ends]) if full else None

    def seal(self, session: int) -> Sealed | None:
        patients = self._take(None)
        return self._close(patients, np.zeros(1, int), np.array([session])) if patients else None

    def _close(self, patients: Scores, starts: Ints, session: Ints) -> Sealed:
        sums, visits = self._sums(patients, starts), np.diff(starts, append=len(patients))
        sessions = np.where(self._is_one_patient(patients, starts, visits), 1, visits)
        decoys = self._pool - sessions
        for pool in np.flatnonzero(decoys):
            if sessions[pool] < visits[pool]:  # one visit, since a mean's fractions would show
                sums[pool] = self._rows(patients[starts[pool : pool + 1]])[0]
            sums[pool], _ = self._decoys.hide(sums[pool], decoys[pool])
        pools = Pools(sessions, decoys, sums, self._decoys.mean, self.layout)
        return self._seal(patients, starts, pools, session)

    def _is_one_patient(self, patients: Scores, starts: Ints, visits: Ints) -> Bools:
        """Sessions that are alike in every way may be one patient's, whom their sums would describe.

        A gross fault makes sessions alike too, by pushing most statistics to the limit, and keeps its weight.
        """
        stats = patients.channel_stats.reshape(len(starts), visits[0], -1)
        mean = np.full(visits[0], 1 / visits[0], stats.dtype) @ stats
        scatter = np.einsum("psc,psc->pc", stats, stats) - visits[0] * mean**2
        alike = scatter.max(axis=1) < ALIKE_VARIANCE * (visits - 1)
        varying = self._varying.sum()
        at_limit = (np.abs(mean[:, self._varying]) >= CHANNEL_STAT_LIMIT).sum(axis=1)
        return np.asarray(alike & (at_limit <= varying / 2) & (varying >= FEWEST_TO_TELL))
