"""Whether the daemon may take the processor from the application that wakes it."""

import os
from contextlib import suppress


def preempt_on_waking(allowed: bool) -> None:
    """Only a running worker is worth the haste. Otherwise the application would wait for our bookkeeping."""
    with suppress(OSError):  # a sandbox may forbid it, which costs a visit about a millisecond
        os.sched_setscheduler(0, os.SCHED_OTHER if allowed else os.SCHED_BATCH, os.sched_param(0))
