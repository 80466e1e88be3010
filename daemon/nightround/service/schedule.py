"""Periodic jobs on APScheduler, made safe from a wall clock that cannot be trusted.

APScheduler follows the wall clock: set back, its jobs stop, and set forward, it lists every run that it has
missed. So the daemon's loop wakes it by the monotonic clock, and first moves the jobs by whatever jump the
wall clock has made. It gets no thread, and only says which jobs are due.
"""

import math
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.base import BaseScheduler
from apscheduler.triggers.interval import IntervalTrigger

JUMP_SECONDS = 0.5

Job = Callable[[], None]


class _Driven(BaseScheduler):  # type: ignore[misc]
    def wakeup(self) -> None:
        pass

    def shutdown(self, wait: bool = True) -> None:
        super().shutdown(wait)

    def process(self) -> float:
        """Runs what is due, and returns the seconds until more is."""
        return float(self._process_jobs())


class Schedule:
    def __init__(self) -> None:
        self.wakes_at = 0.0
        self._due: list[Job] = []
        self._shortest = math.inf
        self._offset = _wall_offset()
        self._scheduler = _Driven(
            timezone=UTC,  # asking the system fails under a POSIX zone such as TZ=UTC0
            executors={"default": DebugExecutor()},
            job_defaults={"misfire_grace_time": None, "coalesce": True},
        )
        self._scheduler.start()

    def every(self, seconds: float, job: Job) -> None:
        self._follow_clock()
        first = datetime.now(UTC) + timedelta(seconds=seconds)
        trigger = IntervalTrigger(seconds=seconds, start_date=first, timezone=UTC)
        self._scheduler.add_job(self._due.append, trigger, args=[job])
        self._shortest = min(self._shortest, seconds)
        self.wakes_at = 0.0

    def run_due(self) -> None:
        if time.monotonic() < self.wakes_at:
            return
        self._follow_clock()
        # Never longer than the shortest interval, since the clock may jump again while APScheduler reads it.
        self.wakes_at = time.monotonic() + min(self._scheduler.process(), self._shortest)
        while self._due:
            self._due.pop(0)()  # here rather than in APScheduler, which would swallow a failure

    def _follow_clock(self) -> None:
        jump = _wall_offset() - self._offset
        if abs(jump) > JUMP_SECONDS:
            self._offset += jump
            for job in self._scheduler.get_jobs():
                job.modify(next_run_time=job.next_run_time + timedelta(seconds=jump))


def _wall_offset() -> float:
    return datetime.now(UTC).timestamp() - time.monotonic()
