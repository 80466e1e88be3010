"""The summary that the daemon publishes for every user of the device, and whether it is still current.

Currency is a *lease*, kept by the kernel and not on disk. The daemon locks the bytes of an empty file from
zero up to a few seconds past the monotonic clock, and keeps extending the lock. A reader asks whether the
byte numbered "now" is locked. Death or a reboot frees the lock, a frozen daemon's runs out, a copy of the
folder has none, and the wall clock plays no part.
"""

import math
import os
import time
from enum import Enum
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from nightround.errors import NightroundError
from nightround.report.summary import Part, Summary
from nightround.vocabulary import Cause

SUMMARY_FILE = "summary.json"
DRAFT_FILE = "summary.json.new"
LEASE_FILE = "lease"
LEASE_SECONDS = 10
READABLE_BY_ALL = 0o644


class Trials(Part):
    verified: int = Field(0, description="How many test sessions were verified since the daemon started.")
    dropped: dict[Cause, int] = Field({}, description="How many test sessions were not, by cause.")


class Published(Part):
    format: Literal[1] = Field(1, description="The version of this file's layout.")
    device: int = Field(description="The number that the maker gave this device.")
    serial: int = Field(description="Advances whenever the paper code's content changes.")
    code: str = Field(description="The paper code, while the daemon runs.")
    code_when_down: str = Field(description="The paper code, once it has stopped.")
    bundle: Path = Field(description="Where the model and its verifiers are.")
    socket: Path = Field(description="Where the application sends sessions.")
    idle_after: float = Field(description="Seconds of quiet before verifying starts.")
    memory_locked: bool = Field(description="Whether the daemon's memory is locked against swapping.")
    application_seen: bool = Field(description="Whether the application has ever held a session.")
    connections_cut: int = Field(description="Connections closed since the start because too many were open.")
    tests: Trials = Field(description="Test sessions, which enter no pool.")
    summary: Summary = Field(description="What the screen shows: full pools, session counts and alarms.")


class Liveness(Enum):
    RUNNING = "running"
    STUCK = "stuck"  # the process exists, but is frozen or cannot publish
    DOWN = "down"


def read_published(state: Path) -> Published | None:
    """None where no daemon has ever published."""
    path = state / SUMMARY_FILE
    try:
        return Published.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        raise NightroundError(
            f"{path} is damaged, or from another release of Nightround. Restart the daemon to renew it."
        ) from None


def write_published(state: Path, published: Published) -> None:
    """A reader, or a power cut, finds either the old file or the new one."""
    draft = state / DRAFT_FILE
    try:
        with draft.open("w", encoding="utf-8") as file:
            os.fchmod(file.fileno(), READABLE_BY_ALL)
            file.write(published.model_dump_json())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(state / SUMMARY_FILE)
    finally:
        draft.unlink(missing_ok=True)


def liveness(state: Path) -> Liveness:
    try:
        with (state / LEASE_FILE).open("rb", buffering=0) as file:
            if _is_locked(file.fileno(), math.ceil(time.monotonic())):
                return Liveness.RUNNING
            return Liveness.STUCK if _is_locked(file.fileno(), 0) else Liveness.DOWN
    except FileNotFoundError:
        return Liveness.DOWN


def _is_locked(descriptor: int, byte: int) -> bool:
    os.lseek(descriptor, byte, os.SEEK_SET)
    try:
        os.lockf(descriptor, os.F_TEST, 1)
    except (BlockingIOError, PermissionError):
        return True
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
