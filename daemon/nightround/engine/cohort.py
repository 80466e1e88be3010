"""A run of pools: everyone's sessions, or a subgroup's. A pool fills in RAM, and is then sealed for good."""

from typing import NamedTuple

import numpy as np

from nightround.alarms import ALARMS, Alarm, AlarmState, Batch, Judgement, PoolField
from nightround.bundle.load import Bundle
from nightround.engine import fields
from nightround.engine.conditions import RECENT_POOLS
from nightround.engine.decoys import Decoys
from nightround.engine.snapshot import CohortState, StoredPool
from nightround.stats.arrays import Floats, Ints
from nightround.stats.scores import Scores
from nightround.stats.tally import Layout, Net, Pools, Tally, merge

LONGEST_RECENT = 4  # times the usual length, where decoys make the sessions count for less
STRONG_EVIDENCE = 6.0  # nats; one pool in 400 gives a test so much, even at the edge of what it tolerates


class Sealed(NamedTuple):
    """Consecutive pools of one cohort, and what each alarm made of them."""

    cohort: "Cohort"
    first_number: int
    pools: Pools
    session: Ints
    """The number of each pool's last session."""
    judgements: dict[str, Judgement]
    patients: Scores | None = None
    """Only on their way to the subgroups."""


class Cohort:
    """Subclasses say when a pool is full, and how many decoys hide it."""

    def __init__(self, bundle: Bundle, group: int | None, rng: np.random.Generator) -> None:
        self.group = group
        self.baseline = bundle.statistics.baselines[0 if group is None else 1 + group]
        self.alarms: dict[str, Alarm] = {
            kind.name: kind(bundle, group, rng) for kind in ALARMS if group is None or kind.per_subgroup
        }
        self._pool = bundle.manifest.pool
        self._rng = rng

        typical = self._fields(self.baseline.decoys)
        self.meanings = {name: field.meaning for name, field in typical.items()}
        self.layout = Layout({name: field.values.shape[1:] for name, field in typical.items()})
        marks = {name: np.full_like(field.values[:1], field.is_evidence) for name, field in typical.items()}
        self._decoys = Decoys(self._rows(self.baseline.decoys), self.layout.join(marks)[0] > 0, rng)

        self.pools = 0
        self.recent: list[Tally] = []
        self.total: Tally | None = None
        self.troubled = False
        self._open: Scores | None = None
        self._exact = Net(0, 0, np.zeros(self.layout.width), self.layout)

    @property
    def unsealed(self) -> int:
        return len(self._open) if self._open else 0

    def net(self, tally: Tally) -> Net:
        return Net(tally.sessions, tally.decoys, tally.sums - tally.decoys * self._decoys.mean, self.layout)

    def latest(self) -> Net | None:
        """The recent pools, once they cover a pool's worth of sessions."""
        enough = sum(tally.sessions for tally in self.recent) >= self._pool
        return self.net(merge(self.recent)) if enough else None

    def everything(self) -> Net:
        """All sessions of this run, the open pool's too: for the maker's own files, never a device."""
        return self._plus(self._exact, self._rows(self._open)) if self._open else self._exact

    def keep(self, pools: Pools) -> int:
        """Adds sealed pools to the totals and the recent ones, and returns the number of the first."""
        whole = Tally(int(pools.sessions.sum()), int(pools.decoys.sum()), pools.sums.sum(axis=0))
        self.total = self.total + whole if self.total else whole
        for pool in range(len(pools))[-LONGEST_RECENT * RECENT_POOLS :]:
            self.recent.append(pools.tally(pool))
            if len(self.recent) > 1 and self.recent[-2].sessions < self._pool:
                self.recent[-2:] = [merge(self.recent[-2:])]
            while self._is_enough(self.recent[1:]):
                del self.recent[0]
        self.pools += len(pools)
        return self.pools - len(pools) + 1

    def start_afresh(self) -> None:
        self.recent, self.troubled = [], False

    def stored(self, tally: Tally) -> StoredPool:
        sums = {name: self.layout.view(tally.sums, name).ravel().tolist() for name in self.layout.shapes}
        return StoredPool(sessions=tally.sessions, decoys=tally.decoys, sums=sums)

    def state(self) -> CohortState:
        return CohortState(
            pools=self.pools,
            recent=list(map(self.stored, self.recent)),
            total=self.stored(self.total) if self.total else None,
            alarms={name: alarm.state() for name, alarm in self.alarms.items()},
            troubled=self.troubled,
        )

    def restore(self, saved: CohortState) -> None:
        self.pools, self.troubled = saved.pools, saved.troubled
        self.total = self._revived(saved.total) if saved.total else None
        self.recent = list(map(self._revived, saved.recent))
        for name, alarm in self.alarms.items():
            alarm.restore(saved.alarms.get(name, AlarmState()))

    def _revived(self, pool: StoredPool) -> Tally:
        """A field that the pool predates counts as usual."""
        sums = (pool.sessions + pool.decoys) * self._decoys.mean
        for name in self.layout.shapes:
            if len(pool.sums.get(name, ())) == (field := self.layout.view(sums, name)).size:
                field[...] = np.reshape(pool.sums.get(name, []), field.shape)
        return Tally(pool.sessions, pool.decoys, sums)

    def _is_enough(self, pools: list[Tally]) -> bool:
        sessions, wanted = sum(pool.sessions for pool in pools), RECENT_POOLS * self._pool
        worth = sessions * abs(sessions) / max(sessions + sum(pool.decoys for pool in pools), 1)
        return worth >= wanted or sessions >= LONGEST_RECENT * wanted

    def _take(self, scores: Scores | None) -> Scores | None:
        """The open pool's sessions and these, which leaves the open pool empty."""
        earlier, self._open = self._open, None
        if not (earlier and scores):
            return earlier or scores
        return Scores(
            **{name: np.concatenate([rows, vars(scores)[name]]) for name, rows in vars(earlier).items()}
        )

    def _sums(self, patients: Scores, starts: Ints) -> Floats:
        rows = self._rows(patients)
        self._exact = self._plus(self._exact, rows)
        return np.add.reduceat(rows, starts)

    def _seal(self, patients: Scores, starts: Ints, pools: Pools, session: Ints) -> Sealed:
        batch = Batch(pools, patients, starts, session)
        judgements = {name: alarm.judge(batch) for name, alarm in self.alarms.items() if alarm.tests}
        self.troubled = any(found.evidence[-1] >= STRONG_EVIDENCE for found in judgements.values())
        return Sealed(self, self.keep(pools), pools, session, judgements, patients)

    def _fields(self, scores: Scores) -> dict[str, PoolField]:
        found = fields.cohort_fields(scores, self.baseline)
        if self.group is None:
            found |= fields.everyones_fields(scores)
        for alarm in self.alarms.values():
            found |= alarm.fields(scores)
        return found

    def _rows(self, scores: Scores) -> Floats:
        return self.layout.join({name: field.values for name, field in self._fields(scores).items()})

    def _plus(self, net: Net, rows: Floats) -> Net:
        return Net(net.sessions + len(rows), 0, net.sums + rows.sum(axis=0), self.layout)
