"""Drives the device's engine over the maker's own files."""

import numpy as np

from nightround.bundle import records
from nightround.bundle.load import Bundle
from nightround.engine import summarise
from nightround.engine.engine import Engine
from nightround.engine.summary import Recent
from nightround.scoring.admission import NO_GROUP, group_index
from nightround.scoring.scored import CAUSES, VERIFIED, Scored
from nightround.scoring.scorer import Scorer
from nightround.stats.arrays import Ints
from nightround.vocabulary import Cause
from nightround_models.dataset import Dataset
from nightround_models.outcome_sender import OutcomeSender
from nightround_models.replaying.result import Replayed

RECORDS_AT_A_TIME = 8192


def replay_dataset(scorer: Scorer, data: Dataset, outcomes: bool = False) -> Replayed:
    """From a fresh state. With `outcomes`, each pool's worth of labels arrives as soon as it is complete."""
    engine = Engine(scorer.bundle, seed=0)
    pool = scorer.bundle.manifest.pool
    if (np.diff(data.session) < 0).any():
        data = data[np.argsort(data.session, kind="stable")]
    starts = np.searchsorted(data.session, np.arange(data.sessions + 1))
    group, fate = session_groups(scorer, data, starts[:-1])
    step = pool if outcomes else max(1, RECORDS_AT_A_TIME * data.sessions // len(data))
    sender = OutcomeSender(scorer, data, starts, group)

    for first in range(0, data.sessions, step):
        last = min(first + step, data.sessions)
        rows = slice(starts[first], starts[last])
        inputs, session = records.take(data.inputs, rows), data.session[rows] - first
        engine.receive(last - first)
        engine.add(scored := scorer.score(inputs, session, group[first:last], fate[first:last]))
        if outcomes:
            for batch in sender.batches(first + np.flatnonzero(scored.verified), final=last == data.sessions):
                engine.add_outcomes(batch)
    return _replayed(engine)


def replay_scored(bundle: Bundle, scored: Scored) -> Replayed:
    """From a fresh state, for sessions that the models have already scored."""
    engine = Engine(bundle, seed=0)
    engine.receive(len(scored))
    engine.add(scored)
    return _replayed(engine)


def session_groups(scorer: Scorer, data: Dataset, first_rows: Ints) -> tuple[Ints, Ints]:
    """Each session's group, and its fate so far: as on the device, an undeclared group is dropped."""
    if data.group is None:
        return np.full(data.sessions, NO_GROUP), np.full(data.sessions, VERIFIED)
    names, which = np.unique(data.group[first_rows].astype(str), return_inverse=True)
    indexes = [group_index(name, scorer.bundle.manifest) for name in names.tolist()]
    group = np.array([NO_GROUP if index is None else index for index in indexes])
    fate = np.array([CAUSES.index(Cause.UNKNOWN_GROUP) if index is None else VERIFIED for index in indexes])
    return group[which], fate[which]


def _replayed(engine: Engine) -> Replayed:
    news = engine.take_news()
    return Replayed(engine.summary(), _whole(engine), news.pools, engine, news.alarms)


def _whole(engine: Engine) -> Recent | None:
    everyone, *groups = engine.cohorts
    if not engine.counts.verified:
        return None
    subgroups = [(group, group.everything()) for group in groups if group.pools]
    return summarise.figures(everyone.everything(), subgroups, everyone, engine.bundle)
