"""Feeds the backlog to the worker, a batch at a time, and deals with a worker that fails."""

import time

from nightround.report.alert_log import tell_journal
from nightround.scoring.scored import Scored
from nightround.service.ingest import wire
from nightround.service.ingest.backlog import Backlog
from nightround.service.settings import Settings
from nightround.service.state.counters import SessionCounters
from nightround.service.verifier.worker import Worker, WorkerLostError
from nightround.vocabulary import Cause, Level

FIRST_BATCH_SESSIONS = 16
MAX_BATCH_SESSIONS = 128  # larger batches are hardly faster, and take more memory
MAX_BATCH_BYTES = 4 << 20
BATCH_SECONDS = 1.0  # long enough to be efficient, short enough to lose little at a shutdown
FAILURES_TO_BLIND = 3  # in a row; one bad session causes two
LONGEST_RETRY_SECONDS = 600


class Supervisor:
    def __init__(self, settings: Settings, backlog: Backlog, counters: SessionCounters) -> None:
        self.worker: Worker | None = None
        self._settings = settings
        self._backlog = backlog
        self._counters = counters
        self._self_test_due = True
        self._batch_sessions = FIRST_BATCH_SESSIONS
        self._failures = 0
        self._retry_at = 0.0

    @property
    def wakes_at(self) -> float:
        """When the worker, if it runs from now on, is overdue; or else when another may be tried."""
        return time.monotonic() + self.worker.seconds_left if self.worker else self._retry_at

    def request_self_test(self) -> None:
        """The next worker checks the bundle's known answers before it is given a session."""
        self._self_test_due = True

    def prepare(self) -> Worker | None:
        """A worker with something to do, unless it is too soon after a failure."""
        if not self.worker and time.monotonic() >= self._retry_at:
            try:
                bundle = self._counters.engine.bundle
                self.worker = Worker(bundle, self._settings, self_test=self._self_test_due)
            except OSError as error:
                self._fail(f"it cannot start: {error.strerror}")
        if self.worker and self.worker.ready and not self.worker.has_batch:
            self.worker.give(self._backlog.start_batch(self._batch_sessions, MAX_BATCH_BYTES))
        return self.worker

    def collect(self) -> None:
        if not (worker := self.worker):
            return
        try:
            answer = worker.exchange()
        except WorkerLostError as error:
            self._fail(str(error))
            return
        if answer is not None:
            (self._take_scores if worker.ready else self._take_greeting)(worker, answer)
        if not self._backlog:
            self.stop()

    def stop(self) -> None:
        worker, self.worker = self.worker, None
        if worker:
            worker.end()

    def _take_greeting(self, worker: Worker, greeting: bytes) -> None:
        if greeting == wire.READY:
            worker.ready, worker.seconds_on_task = True, 0.0
            self._self_test_due = False
        elif greeting == wire.WRONG_ANSWERS:
            self._counters.blind(Cause.SELF_TEST_FAILED)
            self._counters.dropped(self._backlog.clear(), Cause.SELF_TEST_FAILED)
        else:
            self._counters.blind(Cause.WORKER_FAILED)
            self._fail(f"it cannot start: {greeting.decode().rstrip('.')}")

    def _take_scores(self, worker: Worker, answer: bytes) -> None:
        batch = self._backlog.finish_batch()
        self._counters.scored(Scored.from_bytes(answer), batch)
        in_time = len(batch) * BATCH_SECONDS / max(worker.seconds_on_task, 1e-3)
        self._batch_sessions = max(1, min(int(in_time), MAX_BATCH_SESSIONS))
        self._failures = 0

    def _fail(self, how: str) -> None:
        self.stop()
        self._counters.dropped(self._backlog.fail_batch(), Cause.WORKER_FAILED)
        self._failures += 1
        if self._failures == 1:
            tell_journal(f"The worker that runs the verifiers failed: {how}.", Level.WATCH)
        if self._failures >= FAILURES_TO_BLIND:
            self._counters.blind(Cause.WORKER_FAILED)
            pause = min(2 ** (self._failures - FAILURES_TO_BLIND), LONGEST_RETRY_SECONDS)
            self._retry_at = time.monotonic() + pause
