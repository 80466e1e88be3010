"""A small file of zeros that shows whether the database is whole and in its first place.

When a save fails, the file is deleted. That works even on a full disk, frees room for the summary, and tells
the next start that the database is behind. And no copy or restore of the folder keeps the file's change time.
"""

import os
from contextlib import suppress
from pathlib import Path

RESERVE_FILE = "reserve"
RESERVE_BYTES = 128 << 10


class Reserve:
    def __init__(self, state: Path) -> None:
        self._path = state / RESERVE_FILE

    @property
    def made(self) -> int | None:
        return self._path.stat().st_ctime_ns if self._path.exists() else None

    def hold(self) -> int | None:
        """Raises OSError if the disk has no room for it."""
        if not self._path.exists():
            with self._path.open("xb") as file:
                os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)
                os.fsync(file.fileno())
        return self.made

    def release(self) -> None:
        with suppress(OSError):
            self._path.unlink()
