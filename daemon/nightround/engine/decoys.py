"""Decoys make a pool of few patients as uninformative as a full one.

They are drawn secretly from the bundle's table of typical sessions. Since that table is known, exact sums
could be solved for the draw, so a pool with decoys is also rounded coarsely.
"""

import numpy as np

from nightround.stats.arrays import Bools, Floats

FINEST_STEP = 2.0**-20


class Decoys:
    def __init__(self, table: Floats, is_evidence: Bools, rng: np.random.Generator) -> None:
        """`table` has a row for each session to draw from, and `is_evidence` marks logs of e-values."""
        self._rng = rng
        # Each decoy's e-values are scaled to a mean of one, so that it adds no evidence either way.
        self._table = table - np.where(is_evidence, np.log(np.exp(table * is_evidence).mean(axis=0)), 0)
        self.mean: Floats = np.where(is_evidence, 0, table.mean(axis=0))
        # A power of two near one session's deviation, so that whole counts stay whole.
        self._step = 2 ** np.ceil(np.log2(np.maximum(table.std(axis=0), FINEST_STEP)))
        self._rounding_gain = (
            is_evidence * self._step / 12
        )  # in steps: what rounding adds to an e-value's log

    def hide(self, sums: Floats, count: int) -> Floats:
        """Rounds up or down at random, so that nothing is lost on average."""
        hidden = sums + self._table[self._rng.integers(len(self._table), size=count)].sum(axis=0)
        steps = hidden / self._step - self._rounding_gain + self._rng.random(len(sums))
        return np.asarray(np.floor(steps) * self._step)
