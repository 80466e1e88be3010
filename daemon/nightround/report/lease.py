"""Whether the published summary is current.

Currency is a *lease*, kept by the kernel and not on disk. The daemon locks the bytes of an empty file from
zero up to a few seconds past the monotonic clock, and keeps extending the lock. A reader asks whether the
byte numbered "now" is locked. Death or a reboot frees the lock, a hung daemon's runs out, a copy of the
folder has none, and the wall clock plays no part.
"""

import fcntl
import math
import os
import struct
import time
from contextlib import suppress
from enum import Enum
from pathlib import Path

LEASE_FILE = "lease"
LEASE_SECONDS = 10
READABLE_BY_ALL = 0o644
LOCK = struct.Struct("hhqqi4x")  # Linux's flock: kind, whence, start, length, process


class Liveness(Enum):
    RUNNING = "running"
    STUCK = "stuck"  # the process exists, but is frozen or cannot publish
    DOWN = "down"


def liveness(state: Path) -> Liveness:
    try:
        with (state / LEASE_FILE).open("rb", buffering=0) as file:
            holder = _holder(file.fileno(), math.ceil(time.monotonic()))
            if holder is not None and not _is_stopped(holder):
                return Liveness.RUNNING
            return Liveness.DOWN if _holder(file.fileno(), 0) is None else Liveness.STUCK
    except FileNotFoundError:
        return Liveness.DOWN


def _holder(descriptor: int, byte: int) -> int | None:
    """The process with a write lock, which no mere reader of the file can take. 0 if it is out of sight."""
    question = LOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, byte, 1, 0)
    kind, *_, process = LOCK.unpack(fcntl.fcntl(descriptor, fcntl.F_GETLK, question))
    return None if kind == fcntl.F_UNLCK else process


def _is_stopped(process: int) -> bool:
    """SIGSTOP can be seen at once, without waiting for the lease to run out."""
    with suppress(OSError):
        return "State:\tT" in Path(f"/proc/{process}/status").read_text()
    return False


class Lease:
    """The daemon's side. It starts out lapsed."""

    def __init__(self, state: Path) -> None:
        self._descriptor = os.open(state / LEASE_FILE, os.O_WRONLY | os.O_CREAT)
        os.fchmod(self._descriptor, READABLE_BY_ALL)
        self._end = 0

    @property
    def lapsed(self) -> bool:
        return math.ceil(time.monotonic()) >= self._end

    def renew(self) -> None:
        end = math.ceil(time.monotonic()) + LEASE_SECONDS
        self._lock(os.F_TLOCK, 0, end)
        self._end = end

    def give_up(self) -> None:
        """Tell readers at once that the summary is behind. Byte zero still says that the process exists."""
        self._end = 0
        self._lock(os.F_ULOCK, 1, 0)
        self._lock(os.F_TLOCK, 0, 1)

    def close(self) -> None:
        os.close(self._descriptor)

    def _lock(self, command: int, start: int, length: int) -> None:
        os.lseek(self._descriptor, start, os.SEEK_SET)
        os.lockf(self._descriptor, command, length)
