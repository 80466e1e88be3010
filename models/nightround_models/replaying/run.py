"""Drives the device's engine over the maker's own data."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from nightround.bundle import records
from nightround.bundle.load import Bundle
from nightround.bundle.manifest import Manifest
from nightround.engine import summarise
from nightround.engine.engine import ClosedPool, Engine
from nightround.engine.summary import RaisedAlarm, Recent
from nightround.scoring.admission import NO_GROUP, group_index
from nightround.scoring.scored import CAUSES, VERIFIED, Scored
from nightround.scoring.scorer import Scorer
from nightround.stats.arrays import Floats, Ints
from nightround.vocabulary import Cause
from nightround_client.sampling import MAX_SAMPLED_RECORDS, MAX_SAMPLED_VALUES, sample_records
from nightround_models import progress
from nightround_models.dataset import Dataset
from nightround_models.outcome_sender import OutcomeSender
from nightround_models.replaying.order import SortCheck
from nightround_models.replaying.result import Replayed
from nightround_models.replaying.timeline import Timeline

RECORDS_AT_A_TIME = 8192
BYTES_AT_A_TIME = 64 << 20
POOLS_KEPT = 1000


def replay_chunks(
    scorer: Scorer, chunks: Iterable[Dataset], outcomes: bool = False, timeline: bool = False
) -> Replayed:
    """From a fresh state. With `outcomes`, each pool's worth of labels arrives as soon as it is complete."""
    run, order = _Run(scorer.bundle), SortCheck(scorer.bundle.manifest)
    line = Timeline(scorer.bundle.manifest.pool) if timeline else None
    with progress.bar("Replaying", unit="sessions") as done:
        for data in chunks:
            order.add(data)
            for count in _feed(run, scorer, data, outcomes, line):
                done.update(count)
    return run.result(order.notes(), line)


def replay_dataset(scorer: Scorer, data: Dataset, outcomes: bool = False) -> Replayed:
    return replay_chunks(scorer, [data], outcomes)


def replay_scored(bundle: Bundle, scored: Scored) -> Replayed:
    """From a fresh state, for sessions that the models have already scored."""
    (run := _Run(bundle)).add(scored)
    return run.result()


def session_groups(scorer: Scorer, data: Dataset, first_rows: Ints) -> tuple[Ints, Ints]:
    """Each session's group, and its fate so far: as on the device, an undeclared group is dropped."""
    if data.group is None:
        return np.full(data.sessions, NO_GROUP), np.full(data.sessions, VERIFIED)
    names, which = np.unique(data.group[first_rows].astype(str), return_inverse=True)
    indexes = [group_index(name, scorer.bundle.manifest) for name in names.tolist()]
    group = np.array([NO_GROUP if index is None else index for index in indexes])
    fate = np.array([CAUSES.index(Cause.UNKNOWN_GROUP) if index is None else VERIFIED for index in indexes])
    return group[which], fate[which]


class _Run:
    def __init__(self, bundle: Bundle) -> None:
        self.engine = Engine(bundle, seed=0)
        self.sessions = 0
        self._raised: list[RaisedAlarm] = []
        self._pools: deque[ClosedPool] = deque(maxlen=POOLS_KEPT)

    def add(self, scored: Scored) -> None:
        self.sessions += len(scored)
        self.engine.receive(len(scored))
        self.engine.add(scored)
        self._take_news()

    def result(self, notes: Iterable[str] = (), timeline: Timeline | None = None) -> Replayed:
        self._take_news()
        summary = self.engine.summary()
        return Replayed(
            summary,
            self._whole(),
            list(self._pools),
            self.engine,
            self._raised,
            timeline=timeline.points if timeline else None,
            notes=list(notes) if summary.alarms else [],
        )

    def _take_news(self) -> None:
        news = self.engine.take_news()
        self._raised += news.alarms
        self._pools += news.pools

    def _whole(self) -> Recent | None:
        everyone, *groups = self.engine.cohorts
        if not self.engine.counts.verified:
            return None
        subgroups = [(group, group.everything()) for group in groups if group.pools]
        return summarise.figures(everyone.everything(), subgroups, everyone, self.engine.bundle)


def _feed(run: _Run, scorer: Scorer, data: Dataset, outcomes: bool, line: Timeline | None) -> Iterator[int]:
    """Yields the number of sessions in each block as it is done."""
    manifest = scorer.bundle.manifest
    data = _as_sent(data, manifest, run.sessions)
    starts = np.searchsorted(data.session, np.arange(data.sessions + 1))
    group, fate = session_groups(scorer, data, starts[:-1])
    sender = OutcomeSender(scorer, data, starts, group) if outcomes else None
    record_bytes = sum(column[0].nbytes for column in data.inputs.values())
    step = max(1, min(RECORDS_AT_A_TIME, BYTES_AT_A_TIME // record_bytes) * data.sessions // len(data))
    step = manifest.pool if sender else line.spacing(run.sessions + data.sessions) if line else step

    for first in range(0, len(group), step):
        last = min(first + step, len(group))
        rows = slice(starts[first], starts[last])
        inputs, session = records.take(data.inputs, rows), data.session[rows] - first
        run.add(scored := scorer.score(inputs, session, group[first:last], fate[first:last]))
        if sender:
            for batch in sender.batches(first + np.flatnonzero(scored.verified), final=last == len(group)):
                run.engine.add_outcomes(batch)
        if line:
            verified = rows.start + np.flatnonzero(scored.verified[session])
            if data.labels and len(verified):
                line.add_truth(_true_losses(scorer, data[verified]))
            line.mark(run.sessions, run.engine.summary().recent)
        yield last - first


def _as_sent(data: Dataset, manifest: Manifest, earlier_sessions: int) -> Dataset:
    """Each session's records together, and of a long session only the sample that a client would send."""
    if (np.diff(data.session) < 0).any():
        data = data[np.argsort(data.session, kind="stable")]
    if data.sessions == len(data):
        return data
    values = np.full(len(data), sum(output.width for output in manifest.outputs))
    for column in data.inputs.values():
        values += [record.size for record in column] if column.dtype == object else column[0].size
    counts = np.bincount(data.session)
    long = (counts > MAX_SAMPLED_RECORDS) | (np.bincount(data.session, values) > MAX_SAMPLED_VALUES)
    sent = ~long[data.session]
    for number in np.flatnonzero(long).tolist():
        rows = np.flatnonzero(data.session == number)
        sent[rows[sample_records(values[rows].tolist(), seed=earlier_sessions + number)]] = True
    return data[np.flatnonzero(sent)] if long.any() else data


def _true_losses(scorer: Scorer, data: Dataset) -> Floats:
    """Of the first output, for each session."""
    output = scorer.bundle.manifest.outputs[0]
    losses = output.task.loss(scorer.ensemble.certified(data.inputs)[output.name], data.labels[output.name])
    return np.asarray(np.bincount(data.session, losses) / np.bincount(data.session))
