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
        self._table = table
        # What a decoy multiplies an e-value by on average is taken off again, so that it adds no evidence.
        self._log_gain = np.where(is_evidence, np.log(np.exp(table * is_evidence).mean(axis=0)), 0)
        self.mean: Floats = np.where(is_evidence, 0, table.mean(axis=0))
        # A power of two near one session's deviation, so that whole counts stay whole.
        self._step = 2 ** np.ceil(np.log2(np.maximum(table.std(axis=0), FINEST_STEP)))
        self._rounding_gain = is_evidence * self._step**2 / 12

    def hide(self, sums: Floats, count: int, blur: int = 0) -> tuple[Floats, int]:
        """Adds `count` decoys, give or take up to `blur`. Returns the sums and the secret surplus.

        Only what is public is taken off, or comparing the fields would tell decoys from patients.
        """
        surplus = int(self._rng.binomial(2 * blur, 0.5)) - blur
        hidden = sums + self._table[self._rng.integers(len(self._table), size=count + surplus)].sum(axis=0)
        hidden -= (
            count * self._log_gain + 2 * blur * np.log(np.cosh(self._log_gain / 2)) + self._rounding_gain
        )
        # Up or down at random, so that nothing is lost on average.
        return np.floor(hidden / self._step + self._rng.random(len(sums))) * self._step, surplus
