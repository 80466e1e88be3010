"""A file in RAM that carries a large session to the daemon, and is used again once the daemon has read it.

Fresh pages cost ten times as much as the copy into them, hence the reuse. Only pages that exist are ever
mapped, so a shortage of memory is an error from `pwrite` and never a SIGBUS.
"""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterable

from nightround_client.protocol import Piece


class MemoryFile:
    descriptor = -1

    def __init__(self) -> None:
        self.size = 0
        self._mapped = memoryview(b"")
        self.descriptor = _create()

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        self._mapped = memoryview(b"")
        descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def map(self) -> memoryview:
        """All of the file. Writes up to its present size are plain copies from now on."""
        if len(self._mapped) < self.size:
            self._mapped = memoryview(b"")
            flags = mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0)  # from Python 3.10
            pages = mmap.mmap(self.descriptor, self.size, flags)
            pages.madvise(mmap.MADV_DONTDUMP)
            self._mapped = memoryview(pages)
        return self._mapped

    def write(self, pieces: Iterable[Piece], start: int, end: int) -> None:
        if end <= len(mapped := self._mapped):
            for piece in pieces:
                mapped[start : (start := start + len(piece))] = piece
            return
        for piece in pieces:
            left = memoryview(piece)
            while left:
                written = os.pwrite(self.descriptor, left, start)
                left, start = left[written:], start + written
        self.size = max(self.size, end)


def _create() -> int:
    if not hasattr(os, "memfd_create"):  # a Python built against glibc before 2.27
        return os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR, 0o600)
    return os.memfd_create("nightround")
