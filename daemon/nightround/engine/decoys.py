"""Decoys let a pool be saved before it is full.

On disk, the open pool also holds reference sessions, drawn secretly, so that with one patient in it it looks
like a full pool. The reference is in the bundle, so exact sums could be solved for the decoys: they are
therefore rounded coarsely. The cells that describe inputs are many, and are blurred as well.
"""

import numpy as np

from nightround.bundle.manifest import Manifest
from nightround.stats.arrays import Floats
from nightround.stats.tally import Layout
from nightround.vocabulary import MeasureKind

TRAIT_BLUR = 3.0  # standard deviations of one record: about as much again as the decoys themselves
FINEST_STEP = 2.0**-20


def pool_makeup(manifest: Manifest, subgroup: bool) -> tuple[int, int]:
    """How many sessions fill a pool, and how many decoys hide them.

    Everyone's pool, a subgroup's, and everyone's less the other subgroups' are three views of one patient.
    So that together they tell little more than the first, a subgroup has many more decoys, and longer pools
    to bear their noise. Sensitivity and specificity in effect count the ill, and need the most.
    """
    others = manifest.pool - 1
    if not subgroup:
        return manifest.pool, others
    counts_the_ill = any(measure.kind is not MeasureKind.ERROR for measure in manifest.metrics)
    return 4 * manifest.pool, (10 if counts_the_ill else 5) * others


class Decoys:
    def __init__(self, reference: Floats, layout: Layout, count: int, rng: np.random.Generator) -> None:
        """`reference` has a row of cells for each session to draw from."""
        self.count = count
        self._reference = reference
        self._rng = rng

        self._share = reference.mean(axis=0)
        # Evidence is a sum of logarithms. Taking off the log of the mean return keeps the bets fair.
        returns = np.exp(layout.view(reference, "evidence"))
        layout.view(self._share, "evidence")[...] = np.log(returns.mean(axis=0))

        self._blur = np.zeros(layout.width)
        if "channel_stats" in layout.shapes:
            layout.view(self._blur, "channel_stats")[...] = TRAIT_BLUR
        # A power of two near one session's deviation, so that whole counts stay whole.
        deviation = np.maximum(reference.std(axis=0), self._blur / TRAIT_BLUR)
        self._step = 2 ** np.ceil(np.log2(np.maximum(deviation, FINEST_STEP)))

    def draw(self) -> Floats:
        chosen = self._reference[self._rng.integers(len(self._reference), size=self.count)]
        return np.asarray(chosen.sum(axis=0) + self._rng.normal(0, self._blur))

    def coarsen(self, sums: Floats) -> Floats:
        """Rounds up or down at random, so that nothing is lost on average however often it is done."""
        return np.asarray(np.floor(sums / self._step + self._rng.random(len(sums))) * self._step)

    def expected(self, decoys: int) -> Floats:
        return np.asarray(decoys * self._share)
