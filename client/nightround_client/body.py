"""A session's records until it ends: in the heap while they fit a packet, then in a memory file."""

from __future__ import annotations

import os

from nightround_client import protocol
from nightround_client.protocol import DropReason


class Body:
    def __init__(self, limit: int) -> None:
        self.limit = min(limit, protocol.MAX_BODY_BYTES)
        self.size = 0
        self.loss: DropReason | None = None
        self._pending = bytearray()
        self._file: int | None = None

    def __del__(self) -> None:
        self.release()

    def append(self, inputs: object, outputs: object) -> None:
        """Copy one record. If that fails the session is dropped: a part of it could mislead."""
        if self.loss:
            return
        try:
            self._append(protocol.encode_record(inputs, outputs))
        except protocol.LocalProtocolError as error:
            self.discard(error.cause)
        except (OSError, MemoryError, AttributeError):  # the last where there are no memory files
            self.discard(DropReason.CLIENT_FULL)
        except BaseException:  # such as KeyboardInterrupt, which is the application's to handle
            self.discard(DropReason.UNENCODABLE)
            raise

    def finish(self) -> tuple[bytes, int | None]:
        """What goes in the packet, and the descriptor to attach to it."""
        if self._file is not None:
            try:
                self._spill([])
            except OSError:
                self.discard(DropReason.CLIENT_FULL)
        return bytes(self._pending), self._file

    def discard(self, cause: DropReason) -> None:
        self.loss = self.loss or cause
        self.size = 0
        self.release()

    def release(self) -> None:
        self._pending = bytearray()
        file, self._file = self._file, None
        if file is not None:
            os.close(file)

    def _append(self, pieces: list[bytes | memoryview]) -> None:
        size = sum(map(len, pieces))
        self.size += size
        if self.size > self.limit:
            self.discard(DropReason.OVERSIZED)
        elif len(self._pending) + size > protocol.MAX_INLINE_BYTES:
            self._spill(pieces)
        else:
            self._pending += b"".join(pieces)

    def _spill(self, pieces: list[bytes | memoryview]) -> None:
        if self._file is None:
            self._file = _memory_file()
        for piece in (self._pending, *pieces):
            left = memoryview(piece)
            while left:
                left = left[os.write(self._file, left) :]
        self._pending = bytearray()


def _memory_file() -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create("nightround")
    return os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR, 0o600)  # a Python built against glibc before 2.27
