"""The daemon: one thread that sleeps until something happens, and lets the worker run only meanwhile.

Whatever wakes it, its first act is to stop the worker. So however long a write to the disk takes, no
verifier is running while a session could open unnoticed.
"""

import gc
import math
import os
import select
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext

from nightround.bundle.load import Bundle
from nightround.errors import NightroundError
from nightround.report.alert_log import tell_journal
from nightround.service.activity import Activity, Phase
from nightround.service.control.handlers import RequestHandlers
from nightround.service.control.server import ControlServer
from nightround.service.host import memory, scheduling, systemd
from nightround.service.host.sockets import ControlSockets, listening
from nightround.service.ingest.backlog import Backlog
from nightround.service.ingest.server import IngestServer
from nightround.service.schedule import Schedule
from nightround.service.settings import HOUR, Settings
from nightround.service.state.rate_limiter import RateLimiter
from nightround.service.state.writer import StateWriter
from nightround.service.verifier.supervisor import Supervisor
from nightround.service.verifier.worker import STOP_SIGNALS
from nightround.store.folder import sole_use_of
from nightround.vocabulary import Cause

HEARTBEAT_SECONDS = 3.0
COVERAGE_CHECK_SECONDS = 60.0


def run(settings: Settings) -> None:
    """Returns after SIGTERM or SIGINT."""
    if settings.bundle is None:
        raise NightroundError("No bundle is named. Pass --bundle FOLDER, or set `bundle` in the settings.")
    os.umask(0o077)
    memory.forbid_dumps()
    memory.map_large_blocks()
    locked = memory.lock_memory()
    memory.refuse_swap(locked=locked, public_data=settings.public_data)
    bundle = Bundle.load(settings.bundle, settings.maker_key)
    with ExitStack() as stack:
        signals = stack.enter_context(_signals())
        stack.enter_context(sole_use_of(settings.state))
        application, operator = stack.enter_context(listening(settings))
        writer = stack.enter_context(closing(StateWriter(settings, bundle, memory_locked=locked)))
        Daemon(settings, writer, application, operator, memory_locked=locked).serve(signals)


class Daemon:
    def __init__(
        self,
        settings: Settings,
        writer: StateWriter,
        application: socket.socket,
        operator: ControlSockets,
        *,
        memory_locked: bool,
    ) -> None:
        self._settings = settings
        self._memory_locked = memory_locked
        self._writer = writer
        self._counters = writer.counters
        self._activity = Activity(settings.idle_after, time.monotonic())
        self._backlog = Backlog(int(settings.memory_budget_mb * 2**20))
        self._ingest = IngestServer(application, self._backlog, self._counters)
        self._supervisor = Supervisor(settings, self._backlog, self._counters)
        self._control = ControlServer(operator, RequestHandlers(writer).carry_out)
        self._rate_limiter = RateLimiter()
        self._stop_by = math.inf

        self._schedule = Schedule()
        self._schedule.every(min(HEARTBEAT_SECONDS, systemd.watchdog_seconds() / 3), self._heartbeat)
        self._schedule.every(
            min(COVERAGE_CHECK_SECONDS, settings.never_idle_after / 2, settings.silent_after / 2),
            self._check_coverage,
        )
        self._schedule.every(24 * HOUR, self._supervisor.request_self_test)
        self._schedule.every(24 * HOUR, writer.merge_old_pools)

    def serve(self, signals: socket.socket) -> None:
        manifest = self._counters.engine.bundle.manifest
        self._writer.merge_old_pools()  # many devices never run for a whole day
        self._writer.save()
        memory.give_back()
        gc.freeze()  # later collections then pass over all that was loaded, and take microseconds
        scheduling.preempt_on_waking(False)
        systemd.notify("READY=1")
        tell_journal(f"Watching model {manifest.name} {manifest.tag}, on {self._settings.socket}.")
        try:
            while not self._is_done():
                if signals.fileno() in self._sleep(signals):
                    self._hear(set(signals.recv(64)))
                self._attend()
        finally:
            self._supervisor.stop()
        self._counters.dropped(self._backlog.clear(), Cause.SHUT_DOWN)
        self._writer.save_last()
        tell_journal("Stopped.")

    def _sleep(self, signals: socket.socket) -> set[int]:
        poll = select.poll()
        for source in (self._ingest, self._control, signals):
            poll.register(source, select.POLLIN)
        may_verify = self._activity.phase is Phase.VERIFYING and not self._ingest.has_callers()
        if worker := self._supervisor.prepare() if may_verify else None:
            poll.register(*worker.awaited)
        alarms = [
            self._schedule.wakes_at,
            self._activity.quiet_ends,
            self._save_at,
            self._seal_at,
            self._stop_by,
        ]
        alarms += [self._supervisor.wakes_at] * may_verify
        with worker.running() if worker else nullcontext():
            events = poll.poll(max(0.0, min(alarms) - time.monotonic()) * 1000)
        return {descriptor for descriptor, _ in events}

    def _attend(self) -> None:
        if self._ingest.serve():
            self._activity.connected()
        self._supervisor.collect()
        if self._control.serve():
            memory.give_back()
        self._schedule.run_due()
        now = time.monotonic()
        self._activity.update(now, connections=self._ingest.connections, backlog=bool(self._backlog))
        if now >= self._seal_at:
            self._counters.seal()
        if now >= self._save_at:
            self._writer.save()
            self._rate_limiter.saved(time.monotonic())
            if self._activity.phase is Phase.IDLE:
                memory.give_back()

    @property
    def _seal_at(self) -> float:
        """Not while the worker is bringing more patients for the same pool."""
        return math.inf if self._activity.phase is Phase.VERIFYING else self._counters.seal_at

    @property
    def _save_at(self) -> float:
        idle = self._activity.phase is Phase.IDLE
        return self._rate_limiter.next_save(idle=idle) if self._counters.changed else math.inf

    def _hear(self, signals: set[int]) -> None:
        if signal.SIGCONT in signals:
            self._writer.was_seen_down()
            if worker := self._supervisor.worker:  # a shell's `fg` continues it too
                worker.hold()
        if signals.intersection(STOP_SIGNALS):
            self._begin_stopping()

    def _begin_stopping(self) -> None:
        """The quiet period is waived, but an open session still holds the worker back."""
        systemd.notify("STOPPING=1")
        self._stop_by = min(self._stop_by, time.monotonic() + self._settings.shutdown_within)
        self._activity.idle_after = 0

    def _is_done(self) -> bool:
        if self._stop_by == math.inf:
            return False
        return time.monotonic() >= self._stop_by or not (self._backlog or self._ingest.has_callers())

    def _heartbeat(self) -> None:
        self._writer.heartbeat()
        systemd.notify("WATCHDOG=1")

    def _check_coverage(self) -> None:
        now, settings = time.monotonic(), self._settings
        if now - self._activity.last_idle > settings.never_idle_after and self._activity.is_held_back:
            self._counters.blind(Cause.NEVER_IDLE)
        elif self._counters.silent_seconds > settings.silent_after:
            self._counters.blind(Cause.SILENT)
        # Swap may have been turned on since the start.
        memory.refuse_swap(locked=self._memory_locked, public_data=settings.public_data)


@contextmanager
def _signals() -> Iterator[socket.socket]:
    """A socket on which the numbers of signals arrive."""
    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        signal.set_wakeup_fd(writer.fileno())
        for number in (*STOP_SIGNALS, signal.SIGCONT):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda *_: None)
        try:
            yield reader
        finally:
            signal.set_wakeup_fd(-1)
