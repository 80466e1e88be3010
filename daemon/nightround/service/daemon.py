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
from nightround.service import memory, systemd
from nightround.service.activity import Activity, Phase
from nightround.service.backlog import Backlog
from nightround.service.desk import Desk
from nightround.service.keeper import Keeper
from nightround.service.orders import Orders
from nightround.service.pace import Pace
from nightround.service.reception import Reception
from nightround.service.schedule import Schedule
from nightround.service.settings import HOUR, Settings
from nightround.service.sockets import listening
from nightround.service.verification import Verification
from nightround.service.worker import STOP_SIGNALS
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
    bundle = Bundle.load(settings.bundle)
    with ExitStack() as stack:
        signals = stack.enter_context(_signals())
        stack.enter_context(sole_use_of(settings.state))
        application, operator = stack.enter_context(listening(settings))
        keeper = stack.enter_context(closing(Keeper(settings, bundle, memory_locked=locked)))
        Daemon(settings, keeper, application, operator, memory_locked=locked).serve(signals)


class Daemon:
    def __init__(
        self,
        settings: Settings,
        keeper: Keeper,
        application: socket.socket,
        operator: socket.socket,
        *,
        memory_locked: bool,
    ) -> None:
        self._settings = settings
        self._memory_locked = memory_locked
        self._keeper = keeper
        self._accounts = keeper.accounts
        self._activity = Activity(settings.idle_after, time.monotonic())
        self._backlog = Backlog(int(settings.memory_budget_mb * 2**20))
        self._reception = Reception(application, self._backlog, self._accounts)
        self._verification = Verification(settings, self._backlog, self._accounts)
        self._desk = Desk(operator, Orders(keeper).carry_out)
        self._pace = Pace()
        self._stop_by = math.inf

        self._schedule = Schedule()
        self._schedule.every(min(HEARTBEAT_SECONDS, systemd.watchdog_seconds() / 3), self._heartbeat)
        self._schedule.every(
            min(COVERAGE_CHECK_SECONDS, settings.never_idle_after / 2, settings.silent_after / 2),
            self._check_coverage,
        )
        self._schedule.every(24 * HOUR, self._verification.request_self_test)
        self._schedule.every(24 * HOUR, keeper.merge_old_pools)

    def serve(self, signals: socket.socket) -> None:
        manifest = self._accounts.engine.bundle.manifest
        self._keeper.merge_old_pools()  # many devices never run for a whole day
        self._keeper.save()
        memory.give_back()
        gc.freeze()  # later collections then pass over all that was loaded, and take microseconds
        systemd.notify("READY=1")
        tell_journal(f"Watching model {manifest.name} {manifest.tag}, on {self._settings.socket}.")
        try:
            while not self._is_done():
                if signals.fileno() in self._sleep(signals):
                    self._hear(set(signals.recv(64)))
                self._attend()
        finally:
            self._verification.stop()
        self._accounts.dropped(self._backlog.clear(), Cause.SHUT_DOWN)
        self._keeper.save()
        tell_journal("Stopped.")

    def _sleep(self, signals: socket.socket) -> set[int]:
        poll = select.poll()
        for source in (self._reception, self._desk, signals):
            poll.register(source, select.POLLIN)
        may_verify = self._activity.phase is Phase.VERIFYING and not self._reception.has_callers()
        if worker := self._verification.prepare() if may_verify else None:
            poll.register(*worker.awaited)
        alarms = [self._schedule.wakes_at, self._activity.quiet_ends, self._save_at, self._stop_by]
        alarms += [self._verification.wakes_at] * may_verify
        with worker.running() if worker else nullcontext():
            events = poll.poll(max(0.0, min(alarms) - time.monotonic()) * 1000)
        return {descriptor for descriptor, _ in events}

    def _attend(self) -> None:
        if self._reception.serve():
            self._activity.connected()
        self._verification.collect()
        if self._desk.serve():
            memory.give_back()
        self._schedule.run_due()
        now = time.monotonic()
        self._activity.update(now, connections=self._reception.connections, backlog=bool(self._backlog))
        if now >= self._save_at:
            self._keeper.save()
            self._pace.saved(time.monotonic())
            if self._activity.phase is Phase.IDLE:
                memory.give_back()

    @property
    def _save_at(self) -> float:
        idle = self._activity.phase is Phase.IDLE
        return self._pace.next_save(idle=idle) if self._accounts.changed else math.inf

    def _hear(self, signals: set[int]) -> None:
        if signal.SIGCONT in signals:
            self._keeper.was_seen_down()
            if worker := self._verification.worker:  # a shell's `fg` continues it too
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
        return time.monotonic() >= self._stop_by or not (self._backlog or self._reception.has_callers())

    def _heartbeat(self) -> None:
        self._keeper.heartbeat()
        systemd.notify("WATCHDOG=1")

    def _check_coverage(self) -> None:
        now, settings = time.monotonic(), self._settings
        if now - self._activity.last_idle > settings.never_idle_after and self._activity.is_held_back:
            self._accounts.blind(Cause.NEVER_IDLE)
        elif now - self._accounts.silent_since > settings.silent_after:
            self._accounts.blind(Cause.SILENT)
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
