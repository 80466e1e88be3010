"""Sessions that wait in RAM to be verified, oldest first, within a budget.

Over budget, a uniform sample is kept. Each session draws a ticket, and only those below a cut-off stay. The
cut-off falls until they fit. A session's chance thus depends neither on when it came nor on its size.
"""

import heapq
import random
from collections import OrderedDict
from dataclasses import dataclass
from itertools import count

BOOKKEEPING_BYTES = 512  # Python's own objects for one session


@dataclass(slots=True, eq=False, repr=False)
class Waiting:
    group: str | None
    test: bool
    body: bytes
    repeats: int = 0
    """The client's mark for the earlier visit that this one repeats."""
    from_doctor: bool = False
    suspected: bool = False
    """It was in the worker's hands when the worker failed."""

    @property
    def size(self) -> int:
        return len(self.body) + BOOKKEEPING_BYTES


class Backlog:
    def __init__(self, budget: int, rng: random.Random | None = None) -> None:
        self.budget = budget
        self._rng = rng or random.Random()
        self._used = 0
        self._numbers = count()
        self._queue: OrderedDict[int, Waiting] = OrderedDict()
        self._tickets: list[tuple[float, int]] = []  # a heap of negated tickets: the highest goes first
        self._cut_off = 1.0
        self._batch: list[Waiting] = []
        self._retries: list[Waiting] = []

    def __len__(self) -> int:
        return len(self._queue) + len(self._batch) + len(self._retries)

    def add(self, session: Waiting) -> list[Waiting]:
        """Returns the sessions that had to go, perhaps this one among them."""
        ticket = self._rng.random()
        if ticket >= self._cut_off:
            return [session]
        number = next(self._numbers)
        self._queue[number] = session
        self._used += session.size
        heapq.heappush(self._tickets, (-ticket, number))
        lost = []
        while self._used > self.budget and self._queue:
            negated, number = heapq.heappop(self._tickets)
            if evicted := self._queue.pop(number, None):
                self._cut_off = -negated
                self._used -= evicted.size
                lost.append(evicted)
        return lost

    def start_batch(self, most_sessions: int, most_bytes: int) -> list[Waiting]:
        """The oldest sessions, at least one. A test or a suspected session goes alone."""
        self._batch = [self._retries.pop() if self._retries else self._take_oldest()]
        first, size = self._batch[0], self._batch[0].size
        while self._queue and len(self._batch) < most_sessions and not (first.test or first.suspected):
            following = next(iter(self._queue.values()))
            size += following.size
            if following.test or size > most_bytes:
                break
            self._batch.append(self._take_oldest())
        if len(self._tickets) > 2 * len(self._queue):
            self._tickets = [entry for entry in self._tickets if entry[1] in self._queue]
            heapq.heapify(self._tickets)
        return self._batch

    def finish_batch(self) -> list[Waiting]:
        batch, self._batch = self._batch, []
        self._used -= sum(session.size for session in batch)
        self._cut_off = 1.0
        if not self._queue:
            self._queue = OrderedDict()  # an emptied one keeps its largest size
        return batch

    def fail_batch(self) -> list[Waiting]:
        """Each session gets a second try, alone. Returns the one that has now failed that too, if any."""
        if self._batch and self._batch[0].suspected:
            return self.finish_batch()
        while self._batch:
            self._retries.append(self._batch.pop())
            self._retries[-1].suspected = True
        return []

    def clear(self) -> list[Waiting]:
        self._batch += [*self._retries, *self._queue.values()]
        self._retries, self._tickets = [], []
        self._queue.clear()
        return self.finish_batch()

    def _take_oldest(self) -> Waiting:
        return self._queue.popitem(last=False)[1]
