"""Feeds the made-up clinic's patients to an engine, as the daemon would."""

from nightround.scoring.admission import ReceivedSession
from tests.support.bundles import certified_output


def sessions_of(x, groups=None, outputs=None):
    """One record to a session."""
    outputs = certified_output(x) if outputs is None else outputs
    groups = [None] * len(x) if groups is None else groups
    return [ReceivedSession(group, [record]) for group, *record in zip(groups, x, outputs, strict=True)]


def feed(engine, scorer, sessions, at_a_time=None):
    step = at_a_time or len(sessions)
    for start in range(0, len(sessions), step):
        batch = sessions[start : start + step]
        engine.receive(len(batch))
        engine.add(scorer.score_sessions(batch))
    return engine


def raised(engine):
    return {alarm.name: alarm for alarm in engine.summary().alarms}


def from_pools(engine):
    """The stored state of each cohort, without `coverage`'s test, which follows from the counts."""
    return [cohort.model_dump(exclude={"alarms": {"coverage"}}) for cohort in engine.snapshot().cohorts]
