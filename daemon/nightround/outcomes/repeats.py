"""Recognises a batch of outcomes that was sent before, whole or with a few more cases."""

import hashlib
from collections.abc import Callable

import numpy as np

from nightround.errors import NightroundError
from nightround.outcomes.pairs import OutcomePairs
from nightround.stats.arrays import Array, Floats

FEWEST_DISTINCT = 8  # with fewer distinct outputs, as from a model of 0 and 1, two batches may look alike
MOST_LEFT_OUT = 1000  # beyond that many cases, an added one is looked for only at either end
MOST_IN_MEMORY = 10_000


class Repeats:
    """A stored fingerprint covers the certified outputs, in any order, and the batch's sum of errors.

    From a hash of the outcomes themselves, someone who knew the outputs could find each by trying them all.
    Such a hash is needed where the outputs tell batches apart too poorly, and it then stays in RAM.
    """

    def __init__(self, pool: int, is_stored: Callable[[str], bool], store: Callable[[str], None]) -> None:
        self._pool, self._is_stored, self._store = pool, is_stored, store
        self._in_memory: dict[str, None] = {}

    def is_repeat(self, batch: "Fingerprints") -> bool:
        """Raises NightroundError on an overlap: the difference of two batches would show the new cases."""
        if self._knows(batch, slice(0)):
            return True
        count = len(batch.codes)
        few = range(1, min(self._pool, count - self._pool + 1))
        added = [slice(size) for size in few] + [slice(count - size, None) for size in few]
        if few and count <= MOST_LEFT_OUT:
            added += [slice(case, case + 1) for case in range(1, count - 1)]
        if any(self._knows(batch, cases) for cases in added):
            raise NightroundError(
                f"This batch repeats an earlier one, with fewer than {self._pool} new cases: the difference "
                "could point to one patient. Send the new cases together with later ones."
            )
        return False

    def remember(self, batch: "Fingerprints") -> None:
        fingerprint, may_be_stored = batch.without(slice(0))
        if may_be_stored:
            self._store(fingerprint)
            return
        self._in_memory[fingerprint] = None
        if len(self._in_memory) > MOST_IN_MEMORY:
            del self._in_memory[next(iter(self._in_memory))]

    def _knows(self, batch: "Fingerprints", left_out: slice) -> bool:
        fingerprint, may_be_stored = batch.without(left_out)
        return self._is_stored(fingerprint) if may_be_stored else fingerprint in self._in_memory


class Fingerprints:
    """Of a batch, and of the same less some of its cases."""

    def __init__(self, pairs: OutcomePairs, loss: Floats, coarse: Callable[[Floats], Floats]) -> None:
        self._output, self._loss, self._coarse = pairs.output, loss, coarse
        self.codes = _codes(pairs.predictions)
        self._cases = np.column_stack([self.codes, _codes(pairs.labels), _codes(pairs.group)])

    def without(self, left_out: slice) -> tuple[str, bool]:
        """A fingerprint, and whether it may be stored."""
        codes = np.sort(np.delete(self.codes, left_out))
        if may_be_stored := np.count_nonzero(np.diff(codes)) + 1 >= FEWEST_DISTINCT:
            content = codes.tobytes() + self._coarse(np.delete(self._loss, left_out).sum()).tobytes()
        else:
            content = np.delete(self._cases, left_out, axis=0).tobytes()
        return hashlib.sha256(f"{self._output} ".encode() + content).hexdigest()[:32], bool(may_be_stored)


def _codes(rows: Array) -> Array:
    """A number for each row, the same whether it came in single or in double precision."""
    with np.errstate(over="ignore"):
        words = np.array(rows, np.float32).reshape(len(rows), -1).view(np.uint32).astype(np.uint64)
    return np.asarray(words @ np.cumprod(np.full(words.shape[1], 0x9E3779B97F4A7C15, np.uint64)))
