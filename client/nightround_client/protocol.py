"""The wire protocol between the clinical application and the daemon. It does no I/O.

A connection (AF_UNIX, SOCK_SEQPACKET) is one session or one busy hold, and only the client speaks:

    session   OPEN when the visit starts, END when it is over
    hold      BUSY, then nothing until the connection closes

END carries all of the session's records, its *body*: inline if small, else in an attached memory file.
Two packets always fit a socket's buffer and a packet is sent whole or not at all, so no send waits, a
session arrives complete or is known to be lost, and the daemon has nothing to do while the clinic works.

The layout of the bytes is in docs/formats/protocol.md, and a second encoder in nightround.h.
"""

from __future__ import annotations

import enum
import functools
import math
import struct
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Union

import numpy as np
from numpy.typing import NDArray

DEFAULT_SOCKET = "/run/nightround/app.sock"
OPERATOR_SUFFIX = ".operator"
OUTCOMES_SUFFIX = ".outcomes"

MAGIC = b"NRND"
VERSION = 2  # each packet is sent in the lowest version that can carry it

MAX_INLINE_BYTES = 64 << 10  # a third of Linux's default socket buffer
MAX_PACKET_BYTES = MAX_INLINE_BYTES + 64
MAX_BODY_BYTES = 1 << 30  # twenty video clips of 50 MB
MAX_RECORDS = 100_000  # an hour of video, frame by frame
MAX_ARRAYS = 500_000  # in one session
MAX_NAME_BYTES = 255
MAX_DIMENSIONS = 8
MAX_TEXT_BYTES = 1024  # one class label, at four bytes a character
ALIGNMENT = 8  # lets the daemon use arrays where they lie

_OPEN, _BUSY, _END = 1, 2, 3
_PACKET_HEAD = struct.Struct("<4sBB")  # magic, version, kind
_OPEN_HEAD = struct.Struct("<BB")  # test, bytes of group
_END_HEAD = struct.Struct("<HQQ")  # loss, sessions dropped earlier, bytes of body
_END_REPEATS = struct.Struct("<Q")  # follows the head of END, from version 2
_RECORD_HEAD = struct.Struct("<II")  # input arrays, output arrays
_ARRAY_HEAD = struct.Struct("<BBcBI")  # bytes of name, bytes of key, kind, dimensions, bytes of an item
_NUMBER_TYPES = {
    (code[0].encode(), int(code[1])): np.dtype("<" + code)
    for code in ("b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8")
}
_WIRE_TYPES = frozenset(_NUMBER_TYPES.values())

Array = NDArray[Any]
Piece = Union[bytes, bytearray, memoryview]
Values = Union[Array, dict[str, Union[Array, dict[str, Array]]]]
"""One unnamed array, or arrays by name. A name may hold a further dict, as a ZipMap output does."""


class DropReason(str, enum.Enum):
    """Why a session is of no use. The values are fit to be stored and shown."""

    GARBAGE = "garbage"
    VERSION = "other protocol version"
    OVERSIZED = "oversized"
    UNFINISHED = "unfinished"
    EMPTY = "empty"
    UNENCODABLE = "not an array"
    CLIENT_FULL = "client out of room"


_LOSSES = (
    None,
    DropReason.UNENCODABLE,
    DropReason.OVERSIZED,
    DropReason.CLIENT_FULL,
)  # by their number in END


class ProtocolError(Exception):
    """Says what kind of thing was wrong, and never quotes it: it may be a patient's."""

    def __init__(self, cause: DropReason) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return self.cause.value


class LocalProtocolError(ProtocolError):
    """The application gave something that cannot be sent."""


class RemoteProtocolError(ProtocolError):
    """The peer sent something that cannot be read."""


class Opened(NamedTuple):
    group: str | None
    test: bool


class Held(NamedTuple):
    """The device is busy until this connection closes."""


class Ended(NamedTuple):
    """The last event of a session. Closing the connection now tells the client that it arrived."""

    group: str | None
    test: bool
    dropped_earlier: int  # other sessions, of which the daemon has not heard and will not hear again
    loss: DropReason | None  # if set, this session is dropped and has no body
    size: int
    body: bytes | None  # None: it is the first `size` bytes of the attached memory file
    repeats: int  # a random number that all later visits of one patient share; 0 for a first visit


class Closed(NamedTuple):
    """A hold was released, or the peer left without a word."""


class Record(NamedTuple):
    inputs: Values
    outputs: Values


# Sending


def encode_open(group: str | None = None, test: bool = False) -> bytes:
    name = (group or "").encode(errors="replace")[:MAX_NAME_BYTES]
    return _PACKET_HEAD.pack(MAGIC, 1, _OPEN) + _OPEN_HEAD.pack(test, len(name)) + name


def opens_a_test(greeting: bytes) -> bool:
    return bool(_OPEN_HEAD.unpack_from(greeting, _PACKET_HEAD.size)[0])


def encode_busy() -> bytes:
    return _PACKET_HEAD.pack(MAGIC, 1, _BUSY)


def encode_end(
    size: int, dropped_earlier: int = 0, loss: DropReason | None = None, repeats: int = 0
) -> bytes:
    """The head of END. Follow it with the body in the same packet, or attach a memory file."""
    head = _END_HEAD.pack(_LOSSES.index(loss), dropped_earlier, size)
    if repeats:
        return _PACKET_HEAD.pack(MAGIC, 2, _END) + head + _END_REPEATS.pack(repeats)
    return _PACKET_HEAD.pack(MAGIC, 1, _END) + head


def encode_record(inputs: object, outputs: object) -> list[Piece]:
    """Pieces to append to a body. They view the caller's arrays, so write them out at once."""
    return lay_out(inputs, outputs, MAX_BODY_BYTES)[0]


def lay_out(inputs: object, outputs: object, limit: int) -> tuple[list[Piece], int, int]:
    """A record's pieces, bytes and number of values. No array is copied unless all fit `limit` bytes."""
    try:
        given = _flatten(inputs)
        input_count = len(given)
        given += _flatten(outputs)
        size, values, framed = _RECORD_HEAD.size, 0, []
        for name, key, value in given:
            array = _text_or_numbers(value) if value.dtype.kind in "OS" else value
            frame = _frame(name, key, array.dtype, array.shape)
            framed.append((frame, array))
            size += frame.size
            values += array.size
        if size <= limit:
            pieces: list[Piece] = [_RECORD_HEAD.pack(input_count, len(given) - input_count)]
            for (head, dtype, padding, _), array in framed:
                data = np.ascontiguousarray(array, dtype).data.cast("B") if array.size else b""
                pieces += (head, data, padding) if padding else (head, data)
            return pieces, size, values
    except Exception:  # converting runs the application's own code, which may raise anything
        raise LocalProtocolError(DropReason.UNENCODABLE) from None
    raise LocalProtocolError(DropReason.OVERSIZED)


def _flatten(values: object) -> list[tuple[str, str, Array]]:
    if type(values) is np.ndarray:
        return [("", "", values)]
    named = _as_mapping(values)
    if values is None or (named is not None and not named):
        raise ValueError("no arrays")
    if named is None:
        return [("", "", np.asarray(values))]
    flat = []
    for name, value in named.items():
        keyed = _as_mapping(value) or {"": value}
        flat += [(str(name), str(key), np.asarray(item)) for key, item in keyed.items()]
    return flat


def _as_mapping(value: object) -> Mapping[object, object] | None:
    if isinstance(value, (list, tuple)) and len(value) == 1:  # ZipMap gives a dict for each row of a batch
        return _as_mapping(value[0])
    return value if isinstance(value, Mapping) else None


def _text_or_numbers(array: Array) -> Array:
    return array.astype(str) if all(isinstance(item, (str, bytes)) for item in array.flat) else array


class _Frame(NamedTuple):
    head: bytes
    dtype: np.dtype[Any]
    padding: bytes
    size: int  # with the data


@functools.lru_cache(maxsize=1024)
def _frame(name: str, key: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> _Frame:
    if dtype.kind in "iufU" and dtype.str.startswith(">"):
        dtype = dtype.newbyteorder("<")
    if dtype.kind != "U" and dtype not in _WIRE_TYPES:  # None for NaN, bfloat16, long double
        if dtype.kind not in "iufO" and not np.can_cast(dtype, "f4"):
            raise TypeError("neither real numbers nor text")
        dtype = np.dtype("<f8")
    if len(shape) > MAX_DIMENSIONS or dtype.itemsize > MAX_TEXT_BYTES:
        raise ValueError("past the limits")
    texts = name.encode(), key.encode()
    head = _ARRAY_HEAD.pack(*map(len, texts), dtype.kind.encode(), len(shape), dtype.itemsize)
    head += struct.pack(f"<{len(shape)}I", *shape) + b"".join(texts)
    head += bytes(-len(head) % ALIGNMENT)
    data_bytes = math.prod(shape) * dtype.itemsize
    padding = bytes(-data_bytes % ALIGNMENT)
    return _Frame(head, dtype, padding, len(head) + data_bytes + len(padding))


# Receiving


class Receiver:
    """The daemon's end of one connection: packets in, events out.

    state     OPEN      BUSY     END      end of stream
    new       Opened    Held     error    Closed
    session   error     error    Ended    error (UNFINISHED)
    hold      error     error    error    Closed

    `Ended`, `Closed` and an error are final: close the connection.
    """

    def __init__(self) -> None:
        self.state: Opened | Held | None = None

    def receive(self, packet: bytes, attached: bool = False) -> Opened | Held | Ended | Closed:
        """Take one packet (empty at the end of the stream), and whether a descriptor came with it."""
        if not packet:
            if isinstance(self.state, Opened):
                raise RemoteProtocolError(DropReason.UNFINISHED)
            return Closed()
        reader = _Reader(packet)
        magic, version, kind = reader.unpack(_PACKET_HEAD)
        _require(magic == MAGIC)
        _require(1 <= version <= VERSION, DropReason.VERSION)
        if isinstance(self.state, Opened) and kind == _END:
            return _read_end(reader, version, self.state, attached)
        _require(self.state is None and kind in (_OPEN, _BUSY) and not attached)
        self.state = _read_open(reader) if kind == _OPEN else Held()
        _require(not reader.left)
        return self.state


def decode_records(body: bytes | bytearray | memoryview) -> list[Record]:
    """The records of a session, at least one. Their arrays are views of `body`."""
    reader = _Reader(body)
    _require(reader.left > 0, DropReason.EMPTY)
    records: list[Record] = []
    arrays = 0
    while reader.left:
        inputs, outputs = reader.unpack(_RECORD_HEAD)
        _require(inputs > 0 and outputs > 0)
        arrays += inputs + outputs
        _require(len(records) < MAX_RECORDS and arrays <= MAX_ARRAYS, DropReason.OVERSIZED)
        records.append(Record(_read_values(reader, inputs), _read_values(reader, outputs)))
    return records


class _Reader:
    def __init__(self, data: bytes | bytearray | memoryview) -> None:
        self._data = memoryview(data)
        self._position = 0

    @property
    def left(self) -> int:
        return len(self._data) - self._position

    def take(self, size: int) -> memoryview:
        start = self._position
        self._position += size
        if self._position > len(self._data):
            raise RemoteProtocolError(DropReason.GARBAGE)
        return self._data[start : self._position]

    def unpack(self, layout: struct.Struct) -> tuple[Any, ...]:
        return layout.unpack(self.take(layout.size))

    def text(self, size: int) -> str:
        return str(self.take(size), errors="replace") if size else ""

    def align(self) -> None:
        self.take(-self._position % ALIGNMENT)


def _require(condition: bool, cause: DropReason = DropReason.GARBAGE) -> None:
    if not condition:
        raise RemoteProtocolError(cause)


def _read_open(reader: _Reader) -> Opened:
    test, group_bytes = reader.unpack(_OPEN_HEAD)
    _require(test in (0, 1))
    return Opened(reader.text(group_bytes) or None, bool(test))


def _read_end(reader: _Reader, version: int, opened: Opened, attached: bool) -> Ended:
    loss, dropped_earlier, size = reader.unpack(_END_HEAD)
    [repeats] = reader.unpack(_END_REPEATS) if version >= 2 else [0]
    _require(size <= (MAX_BODY_BYTES if attached else MAX_INLINE_BYTES), DropReason.OVERSIZED)
    _require(reader.left == (0 if attached else size))
    _require(loss < len(_LOSSES) and not (loss and size))
    _require(dropped_earlier < 1 << 32)  # so that no sum of them overflows a stored counter
    body = None if attached else bytes(reader.take(size))
    reason = _LOSSES[loss] if size or loss else DropReason.EMPTY
    return Ended(opened.group, opened.test, dropped_earlier, reason, size, body, repeats)


def _read_values(reader: _Reader, count: int) -> Values:
    named: dict[str, Array | dict[str, Array]] = {}
    for name, key, array in _read_arrays(reader, count):
        if not name:
            _require(count == 1 and not key)
            return array
        if key:
            keyed = named.setdefault(name, {})
            if not isinstance(keyed, dict) or key in keyed:
                raise RemoteProtocolError(DropReason.GARBAGE)
            keyed[key] = array
        else:
            _require(name not in named)
            named[name] = array
    return named


def _read_arrays(reader: _Reader, count: int) -> Iterator[tuple[str, str, Array]]:
    for _ in range(count):
        name_bytes, key_bytes, kind, dimensions, item_bytes = reader.unpack(_ARRAY_HEAD)
        _require(dimensions <= MAX_DIMENSIONS, DropReason.OVERSIZED)
        shape = struct.unpack(f"<{dimensions}I", reader.take(4 * dimensions))
        _require(
            math.prod(filter(None, shape)) <= MAX_BODY_BYTES, DropReason.OVERSIZED
        )  # even if it is empty
        name, key = reader.text(name_bytes), reader.text(key_bytes)
        reader.align()
        data = reader.take(math.prod(shape) * item_bytes)
        reader.align()
        yield name, key, np.frombuffer(data, _item_type(kind, item_bytes, data)).reshape(shape)


def _item_type(kind: bytes, item_bytes: int, data: memoryview) -> np.dtype[Any]:
    if (kind, item_bytes) in _NUMBER_TYPES:
        return _NUMBER_TYPES[kind, item_bytes]
    _require(kind == b"U" and 0 < item_bytes <= MAX_TEXT_BYTES and item_bytes % 4 == 0)
    _require(int(np.frombuffer(data, "<u4").max(initial=0)) <= 0x10FFFF)  # numpy would fail later, on use
    return np.dtype(f"<U{item_bytes // 4}")
