"""A bounded uniform sample of one session's records. A session counts once, so a sample is enough.

Each record draws a ticket, and those below a cut-off are kept, in their order. The cut-off halves whenever
they no longer fit. Records are weighed in array elements, so their types and names make no difference.
"""

from __future__ import annotations

import math
import random
from collections.abc import Iterable

MAX_SAMPLED_RECORDS = 8192
MAX_SAMPLED_VALUES = 8 << 20  # 32 MiB of float32, or 55 colour frames of 224 by 224


class RecordSample:
    """Never empty once a record was added, however large that is."""

    def __init__(self, max_values: int = MAX_SAMPLED_VALUES) -> None:
        self.cut_off = 1.0
        self._max_values = max_values
        self._values = 0
        self._kept: list[tuple[float, int]] = []  # each record's ticket and values

    def add(self, ticket: float, values: int) -> bool:
        """Take a record whose ticket is below the cut-off. Returns whether any had to go, perhaps this."""
        self._kept.append((ticket, values))
        self._values += values
        before = len(self._kept)
        while len(self._kept) > 1 and (
            self._values > self._max_values or len(self._kept) > MAX_SAMPLED_RECORDS
        ):
            only_the_lowest = math.nextafter(min(self._kept)[0], 1)
            if self.cut_off <= only_the_lowest:  # equal tickets
                break
            self.cut_off = max(self.cut_off / 2, only_the_lowest)
            self._kept = [entry for entry in self._kept if entry[0] < self.cut_off]
            self._values = sum(entry[1] for entry in self._kept)
        return len(self._kept) < before


def sample_records(values: Iterable[int], seed: int) -> list[int]:
    """The places of the records that a client would send, given the elements of each, inputs and outputs.

    A session within both of the limits above is sent whole.

    >>> sample_records([20, 20, 20], seed=0)
    [0, 1, 2]
    >>> len(sample_records([3 * 224 * 224 + 2] * 108_000, seed=0))
    46
    """
    draw = random.Random(seed).random
    sample, tickets = RecordSample(), []
    for count in values:
        tickets.append(draw())
        if tickets[-1] < sample.cut_off:
            sample.add(tickets[-1], count)
    return [place for place, ticket in enumerate(tickets) if ticket < sample.cut_off]
