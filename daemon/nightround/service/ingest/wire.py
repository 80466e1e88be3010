"""What passes between the daemon and its worker: frames, each a length and that many bytes.

    worker    a greeting: READY, WRONG_ANSWERS, or in words why it cannot start
    daemon    a batch: a frame that lists the sessions' groups, then a frame for each one's body
    worker    the batch's scores

The last two repeat. The worker has one batch at a time.
"""

import json
import struct
from collections.abc import Sequence
from typing import BinaryIO

from nightround.service.ingest.backlog import Waiting
from nightround.vocabulary import Cause
from nightround_client import protocol

READY = b"ready"
WRONG_ANSWERS = b"wrong answers"
LENGTH = struct.Struct("<Q")
JOINED_BELOW = 1 << 20  # one send for many small sessions, and no copy of a large one

CAUSE_OF = {
    protocol.DropReason.GARBAGE: Cause.GARBLED,
    protocol.DropReason.VERSION: Cause.GARBLED,
    protocol.DropReason.OVERSIZED: Cause.TOO_LARGE,
    protocol.DropReason.UNFINISHED: Cause.UNFINISHED,
    protocol.DropReason.EMPTY: Cause.EMPTY,
    protocol.DropReason.UNENCODABLE: Cause.WRONG_INPUT,
    protocol.DropReason.CLIENT_FULL: Cause.CLIENT_DROPPED,
}


def frame(payload: bytes) -> list[bytes]:
    return [LENGTH.pack(len(payload)), payload]


def encode_batch(batch: Sequence[Waiting]) -> list[bytes]:
    pieces = frame(json.dumps([session.group for session in batch]).encode())
    for session in batch:
        pieces += frame(session.body)
    return [b"".join(pieces)] if sum(map(len, pieces)) < JOINED_BELOW else pieces


def whole_frame(received: bytearray) -> bytes | None:
    """The payload, once all of it is there."""
    if len(received) < LENGTH.size or len(received) < LENGTH.size + LENGTH.unpack_from(received)[0]:
        return None
    return bytes(received[LENGTH.size :])


def read_batch(stream: BinaryIO) -> list[tuple[str | None, bytes]]:
    return [(group, _read_frame(stream)) for group in json.loads(_read_frame(stream))]


def _read_frame(stream: BinaryIO) -> bytes:
    return stream.read(LENGTH.unpack(stream.read(LENGTH.size))[0])
