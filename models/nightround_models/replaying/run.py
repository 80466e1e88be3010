"""Drives the device's engine over the maker's own data."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from threadpoolctl import threadpool_limits

from nightround.bundle.load import Bundle
from nightround.bundle.manifest import Manifest
from nightround.engine import summarise
from nightround.engine.engine import Engine, News
from nightround.engine.summary import Recent
from nightround.scoring.admission import NO_GROUP, group_index
from nightround.scoring.scored import CAUSES, VERIFIED, Scored
from nightround.scoring.scorer import Scorer
from nightround.stats.arrays import Ints
from nightround.vocabulary import Cause
from nightround_client.sampling import MAX_SAMPLED_RECORDS, MAX_SAMPLED_VALUES, sample_records
from nightround_models import progress
from nightround_models.dataset import Dataset
from nightround_models.replaying.order import SortCheck
from nightround_models.replaying.outcomes import OutcomeQueue
from nightround_models.replaying.result import Replayed
from nightround_models.replaying.timeline import Timeline

RECORDS_AT_A_TIME = 8192
BYTES_AT_A_TIME = 16 << 20
OUTPUT_VALUE_BYTES = 32  # each model gives its own, and masks have many
BATCHES_KEPT = 32  # of sealed pools, so that memory does not grow with the data


def replay_chunks(
    scorer: Scorer, chunks: Iterable[Dataset], outcomes: bool = False, timeline: bool = False
) -> Replayed:
    """From a fresh state. With `outcomes`, each pool's worth of labels arrives as soon as it is complete."""
    manifest = scorer.bundle.manifest
    run, order = _Run(scorer.bundle, outcomes, timeline), SortCheck(manifest)
    total = sum(data.sessions for data in chunks) if isinstance(chunks, list) else None
    # Threads only spin on matrices this small.
    with progress.bar("Replaying", total, "sessions") as done, threadpool_limits(1, "blas"):
        for data in chunks:
            order.add(data)
            for block in run.blocks(_as_sent(data, manifest, run.sessions)):
                run.score(scorer, block)
                done.update(block.sessions)
    return run.result(order.notes())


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
    def __init__(self, bundle: Bundle, outcomes: bool = False, timeline: bool = False) -> None:
        self.sessions = 0
        self._engine, self._manifest = Engine(bundle, seed=0), bundle.manifest
        self._queue = OutcomeQueue(bundle.manifest) if outcomes else None
        self._timeline = Timeline(bundle.manifest.pool) if timeline else None
        self._news = News()

    def blocks(self, data: Dataset) -> Iterator[Dataset]:
        """Whole sessions, as many at a time as memory, the outcomes and the timeline allow."""
        sessions, pool = data.sessions, self._manifest.pool
        record_bytes = sum(np.asarray(column[0]).nbytes for column in data.inputs.values())
        record_bytes += OUTPUT_VALUE_BYTES * sum(output.width for output in self._manifest.outputs)
        step = max(1, min(RECORDS_AT_A_TIME, BYTES_AT_A_TIME // record_bytes) * sessions // len(data))
        step = step // pool * pool or step  # the engine then copies less
        if self._queue:
            step = min(step, pool)
        elif self._timeline:
            step = min(step, self._timeline.spacing(self.sessions + sessions))
        firsts = [0, *range(step - self.sessions % step, sessions, step), sessions]
        for start, stop in pairwise(np.searchsorted(data.session, firsts).tolist()):
            yield data[start:stop]

    def score(self, scorer: Scorer, block: Dataset) -> None:
        outputs = self._manifest.outputs
        group, fate = session_groups(scorer, block, np.flatnonzero(np.diff(block.session, prepend=-1)))
        reported = [block.answers[output.name] for output in outputs] if block.answers else None
        self.add(scored := scorer.score(block.inputs, block.session, group, fate, reported))
        if (self._queue or self._timeline) and block.labels and scored.verified.any():
            known = block[scored.verified[block.session]]
            if scorer.ensemble.certified and not known.answers:
                known = replace(known, answers=scorer.ensemble.certified(known.inputs))
            for batch in self._queue.add(known, group[scored.verified]) if self._queue else ():
                self._engine.add_outcomes(batch)
            if self._timeline:
                self._timeline.add_truth(known, outputs[0])
        if self._timeline:
            self._timeline.mark(self.sessions, self._engine)

    def add(self, scored: Scored) -> None:
        self.sessions += len(scored)
        self._engine.receive(len(scored))
        self._engine.add(scored)
        self._take_news()

    def result(self, notes: Iterable[str] = ()) -> Replayed:
        for batch in self._queue.rest() if self._queue else ():
            self._engine.add_outcomes(batch)
        self._take_news()
        summary, points = self._engine.summary(), self._timeline.points if self._timeline else None
        return Replayed(
            summary, self._whole(), self._news, self._engine, points, [*notes] if summary.alarms else []
        )

    def _take_news(self) -> None:
        news = self._engine.take_news()
        self._news = News(self._news.alarms + news.alarms, (self._news.sealed + news.sealed)[-BATCHES_KEPT:])

    def _whole(self) -> Recent | None:
        everyone, *groups = self._engine.cohorts
        if not self._engine.counts.verified:
            return None
        subgroups = [(group, group.everything()) for group in groups if group.pools]
        return self._engine.doubted(
            summarise.figures(everyone.everything(), subgroups, everyone, self._engine.bundle)
        )


def _as_sent(data: Dataset, manifest: Manifest, earlier_sessions: int) -> Dataset:
    """Each session's records together, and of a long session only the sample that a client would send."""
    if (np.diff(data.session) < 0).any():
        data = data[np.argsort(data.session, kind="stable")]
    if data.sessions == len(data):
        return data
    values = np.full(len(data), sum(output.width for output in manifest.outputs))
    for column in data.inputs.values():
        values += list(map(np.size, column)) if column.dtype == object else np.size(column[0])
    counts = np.bincount(data.session)
    long = (counts > MAX_SAMPLED_RECORDS) | (np.bincount(data.session, values) > MAX_SAMPLED_VALUES)
    sent = ~long[data.session]
    for number in np.flatnonzero(long).tolist():
        rows = np.flatnonzero(data.session == number)
        sent[rows[sample_records(values[rows].tolist(), seed=earlier_sessions + number)]] = True
    return data[np.flatnonzero(sent)] if long.any() else data
