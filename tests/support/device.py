"""A device without its processes: the daemon's own engine and files, driven a step at a time."""

import time

from nightround.report.published import read_published
from nightround.scoring.scorer import Scorer
from nightround.service.ingest.backlog import Waiting
from nightround.service.settings import Settings
from nightround.service.state.writer import StateWriter
from tests.support.clinic import sessions_of


class SimulatedDevice:
    def __init__(self, scorer: Scorer, state, number=1042):
        self.scorer, self.state, self.number = scorer, state, number
        self.writer = None
        state.mkdir(exist_ok=True)

    @property
    def summary(self):
        return read_published(self.state).summary

    @property
    def level(self):
        return self.summary.level(running=self.writer is not None)

    def start(self):
        settings = Settings(state=self.state, device=self.number)
        self.writer = StateWriter(settings, self.scorer.bundle, memory_locked=True)
        self.writer.save()
        return self

    def see(self, x):
        """These patients are verified in one idle pass."""
        counters, batch = self.writer.counters, [Waiting(None, False, b"")] * len(x)
        counters.opened()
        for session in batch:
            counters.received(session)
        counters.scored(self.scorer.score_sessions(sessions_of(x)), batch)
        if counters.seal_at <= time.monotonic():
            counters.seal()
        self.writer.save()

    def wait(self, hours):
        self.writer.counters.usage.elapse(hours)
        self.writer.save()

    def acknowledge(self):
        self.writer.acknowledge([alarm.name for alarm in self.summary.alarms])
        self.writer.save()

    def stop(self):
        self.writer.save_last()
        self.cut()

    def cut(self):
        self.writer.close()
        self.writer = None
