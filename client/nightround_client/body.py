"""A sample of a session's records: in the heap while it fits a packet, then in a memory file."""

from __future__ import annotations

from collections.abc import Callable

from nightround_client import protocol
from nightround_client.memory_file import MemoryFile
from nightround_client.protocol import DropReason
from nightround_client.sampling import MAX_SAMPLED_VALUES, RecordSample

_ZEROS = memoryview(bytes(1 << 16))


class Body:
    def __init__(self, limit: int, draw: Callable[[], float], spare: MemoryFile | None) -> None:
        self.limit = min(limit, protocol.MAX_BODY_BYTES)
        self.size = 0
        self.loss: DropReason | None = None
        self.inline = bytearray()
        self.file: MemoryFile | None = None  # holds the records in place of `inline`
        self.spare = spare
        self._draw = draw
        self._sample = RecordSample(min(MAX_SAMPLED_VALUES, limit // 16))  # as float64, half of the limit
        self._held: list[tuple[float, int]] = []  # each record's ticket and bytes

    def append(self, inputs: object, outputs: object) -> None:
        """Copy one record, if it is sampled. If that fails the session is dropped: a part could mislead."""
        if self.loss or (ticket := self._draw()) >= self._sample.cut_off:
            return
        try:
            pieces, size, values = protocol.lay_out(inputs, outputs, self.limit)
            if self._sample.add(ticket, values):
                self._compact()
                if ticket >= self._sample.cut_off:
                    return
            self._write(pieces, self.size + size)
            self._held.append((ticket, size))
        except protocol.LocalProtocolError as error:
            self.discard(error.cause)
        except (OSError, MemoryError, AttributeError):  # the last where there are no memory files
            self.discard(DropReason.CLIENT_FULL)
        except BaseException:  # such as KeyboardInterrupt, which is the application's to handle
            self.discard(DropReason.UNENCODABLE)
            raise

    def discard(self, cause: DropReason) -> None:
        self.loss = self.loss or cause
        self.size = 0
        self.inline = bytearray()
        self.file = None

    def _write(self, pieces: list[protocol.Piece], end: int) -> None:
        if end > self.limit:
            raise protocol.LocalProtocolError(DropReason.OVERSIZED)
        if self.file:
            self.file.write(pieces, self.size, end)
        elif end <= protocol.MAX_INLINE_BYTES:
            self.inline += b"".join(pieces)
        else:
            self.file, self.spare = self.spare or MemoryFile(), None
            self.file.write([self.inline, *pieces] if self.size else pieces, 0, end)
            self.inline = bytearray()
        self.size = end

    def _compact(self) -> None:
        """Close up the records that are still in the sample, and erase the rest."""
        memory = self.file.map() if self.file else memoryview(self.inline)
        start = end = 0
        for ticket, size in self._held:
            if ticket < self._sample.cut_off:
                if end < start:
                    memory[end : end + size] = memory[start : start + size]
                end += size
            start += size
        for place in range(end, start, len(_ZEROS)):
            length = min(len(_ZEROS), start - place)
            memory[place : place + length] = _ZEROS[:length]
        self.inline = self.inline[:end]
        self.size = end
        self._held = [record for record in self._held if record[0] < self._sample.cut_off]
