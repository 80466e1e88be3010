"""A run of pools: everyone's sessions, or those of one subgroup."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np

from nightround.bundle.manifest import Manifest
from nightround.engine import fields
from nightround.engine.decoys import Decoys, pool_makeup
from nightround.engine.state import CohortState
from nightround.stats.alarms import Detector, evidence
from nightround.stats.arrays import Floats, Ints
from nightround.stats.baseline import ODD_POOLS, Baseline
from nightround.stats.scores import Scores
from nightround.stats.tally import Layout, Tally, merge
from nightround.vocabulary import AlarmName, Level

RECENT_POOLS = 9


@dataclass(frozen=True)
class Net:
    """Sums with the decoys' expected share taken off. Their noise remains."""

    sessions: int
    decoys: int
    sums: Floats
    layout: Layout

    def sum(self, name: str) -> Floats:
        return self.layout.view(self.sums, name)

    def mean(self, name: str) -> Floats:
        return self.sum(name) / self.sessions

    @property
    def variance(self) -> float:
        """Of a mean, in units of one session's. A decoy brings its blur along."""
        return (self.sessions + 2 * self.decoys) / self.sessions**2


class Cohort:
    _sums: Floats
    """Of the open pool: exact, but for any decoys that an earlier process left in it."""

    def __init__(
        self, manifest: Manifest, baseline: Baseline, group: int | None, rng: np.random.Generator
    ) -> None:
        self.baseline = baseline
        self.group = group
        self._manifest = manifest
        self._layout = fields.layout(manifest, subgroup=group is not None)
        self.size, decoys = pool_makeup(manifest, subgroup=group is not None)
        self._decoys = Decoys(self._cells(baseline.decoys), self._layout, decoys, rng)

        self.tests = fields.sequential_tests(manifest, subgroup=group is not None)
        if group is None:
            self.tests.append(fields.Test(AlarmName.NOVELTY, Level.WATCH))  # judges each pool's traits whole
        self.detector = Detector.fresh(_sessions_between_false_alarms(self.tests, manifest) / self.size)

        self.pools = 0
        self.recent: deque[Tally] = deque(maxlen=math.ceil(RECENT_POOLS * manifest.pool / self.size))
        self.total: Tally | None = None
        self._start_pool()

    def pool_ends(self, count: int) -> range:
        """Which of its next `count` sessions would fill a pool."""
        return range(self.size - self._sessions - 1, count, self.size)

    def add(
        self, scores: Scores, groups: Ints, ends: range
    ) -> Iterator[tuple[int, Tally, list[fields.Test]]]:
        """Takes its own of these sessions. Yields each pool that closes: its row, and the tests it trips.

        Pools close only at `ends`, which are everyone's. A subgroup's that closed at its own last member
        would show which group that patient is in.
        """
        closed = dict(self._fill(scores, groups, ends))
        if not closed:
            return
        for (end, pool), found in zip(closed.items(), self._evidence(closed.values()), strict=True):
            self.pools += 1
            self.recent.append(pool)
            self.total = self.total + pool if self.total else pool
            yield end, pool, list(compress(self.tests, self.detector.advance(found).tolist()))

    def is_odd(self, net: Net) -> bool:
        return bool(self.baseline.is_odd(net.mean("channel_stats"), net.variance))

    def net(self, tally: Tally) -> Net:
        sums = tally.sums - self._decoys.expected(tally.decoys) if tally.decoys else tally.sums
        return Net(tally.sessions, tally.decoys, sums, self._layout)

    def latest(self, pools: int = RECENT_POOLS) -> Net:
        return self.net(merge(list(self.recent)[-pools:]))

    def everything(self) -> Net:
        """Includes the open pool, and so is for the maker's own files only: never shown on a device."""
        sessions, decoys, sums = self._sessions, self._decoys_kept, self._sums
        if full := self.total:
            sessions, decoys, sums = sessions + full.sessions, decoys + full.decoys, sums + full.sums
        return Net(sessions, decoys, sums - self._decoys.expected(decoys), self._layout)

    def state(self) -> CohortState:
        return CohortState(
            pools=self.pools,
            open=self._hidden_pool() if self._sessions else None,
            recent=list(self.recent),
            total=self.total,
            wealth=self.detector.wealth.ravel().tolist(),
        )

    def restore(self, saved: CohortState) -> None:
        self.pools, self.total = saved.pools, saved.total
        self.recent.extend(saved.recent)
        self.detector.wealth = np.reshape(saved.wealth, self.detector.wealth.shape)
        if saved.open:
            # Which decoys these were died with the last process, so they stay.
            self._sessions, self._decoys_kept = saved.open.sessions, saved.open.decoys
            self._sums = saved.open.sums.astype(float)

    def _fill(self, scores: Scores, groups: Ints, ends: range) -> Iterator[tuple[int, Tally]]:
        members = np.arange(len(groups)) if self.group is None else np.flatnonzero(groups == self.group)
        rows = self._cells(scores[members]) if len(members) else np.empty((0, self._layout.width))
        cuts = [0, *np.searchsorted(members, ends, "right").tolist(), len(rows)]
        for end, (start, stop) in zip([*ends, None], pairwise(cuts), strict=True):
            self._sums += rows[start:stop].sum(axis=0)
            self._sessions += stop - start
            if end is not None and self._sessions >= self.size:
                yield end, self._close_pool()

    def _evidence(self, pools: Iterable[Tally]) -> Floats:
        """(pools, tests, stakes)"""
        nets, view = list(map(self.net, pools)), self._layout.view
        sums = np.array([net.sums for net in nets])
        means = sums / [[net.sessions] for net in nets]
        harm, others = np.split(view(sums, "evidence"), [len(self._manifest.metrics)], axis=1)
        found = [self.baseline.harm_return(harm, view(means, "risk"), view(means, "at_risk")), others]
        if self.group is None:
            odd = self.baseline.is_odd(view(means, "channel_stats"), np.array([net.variance for net in nets]))
            found.append(evidence(odd[:, np.newaxis].astype(float), 0, ODD_POOLS))
        return np.concatenate(found, axis=1)

    def _cells(self, scores: Scores) -> Floats:
        return self._layout.join(fields.fill(scores, self._manifest, self.baseline, self.group is not None))

    def _start_pool(self) -> None:
        self._sessions = 0
        self._sums = np.zeros(self._layout.width)
        self._decoys_kept = 0
        self._secret: Floats | None = None
        self._hidden: Tally | None = None

    def _hidden_pool(self) -> Tally:
        if self._secret is None:
            self._secret = np.zeros_like(self._sums) if self._decoys_kept else self._decoys.draw()
        # Rounded once per content: many roundings of the same sums would average back to them.
        if self._hidden is None or self._hidden.sessions != self._sessions:
            sums = self._decoys.coarsen(self._sums + self._secret)
            self._hidden = Tally(self._sessions, self._decoys.count, sums)
        return self._hidden

    def _close_pool(self) -> Tally:
        # A subgroup keeps its decoys, or everyone's pools less the other groups' would give it away.
        # A restored pool is rounded again: what lay beyond whole steps would be its latest sessions alone.
        keeps_decoys = self.group is not None or self._decoys_kept
        pool = self._hidden_pool() if keeps_decoys else Tally(self._sessions, 0, self._sums)
        self._start_pool()
        return pool


def _sessions_between_false_alarms(tests: list[fields.Test], manifest: Manifest) -> Floats:
    """An alarm's tests share its budget. The subgroups, which split the sessions, take half of harm's."""
    alarms = [test.alarm for test in tests]
    sharers = [
        alarms.count(each) * (2 if each is AlarmName.HARM and manifest.groups else 1) for each in alarms
    ]
    return np.array([each * manifest.sessions_between_false_alarms for each in sharers])
