"""The application's socket. It only receives: not a byte is ever sent back."""

import errno
import fcntl
import os
import select
import socket
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from nightround.service.ingest.backlog import BOOKKEEPING_BYTES, Backlog, Waiting
from nightround.service.ingest.wire import CAUSE_OF
from nightround.service.state.counters import SessionCounters
from nightround.vocabulary import DOCTORS_GROUP, Cause
from nightround_client import protocol

MAX_CONNECTIONS = 512  # half the usual limit on open files
ACCEPTED_AT_A_TIME = 32
OUT_OF_ROOM = (errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM)


@dataclass
class Connection:
    number: int
    socket: socket.socket
    receiver: protocol.Receiver = field(default_factory=protocol.Receiver)

    @property
    def is_test(self) -> bool:
        return isinstance(self.receiver.state, protocol.Opened) and self.receiver.state.test


class IngestServer:
    def __init__(self, listener: socket.socket, backlog: Backlog, counters: SessionCounters) -> None:
        self._listener = listener
        self._backlog = backlog
        self._counters = counters
        self._connections: dict[int, Connection] = {}
        self._numbers = count()
        self._poll = select.epoll()
        self._poll.register(listener, select.EPOLLIN)

    @property
    def connections(self) -> int:
        return len(self._connections)

    def fileno(self) -> int:
        return self._poll.fileno()

    def has_callers(self) -> bool:
        return bool(self._poll.poll(0, 1))

    def serve(self) -> bool:
        """Do a bounded amount of what is waiting, and say whether there was any.

        A connection is first read in the call after its acceptance, and after all older ones. That keeps
        one application's sessions in their order.
        """
        ready = {descriptor for descriptor, _ in self._poll.poll(0)}
        callers = [self._connections[descriptor] for descriptor in ready & self._connections.keys()]
        for connection in sorted(callers, key=lambda caller: caller.number):
            self._read(connection)
        if self._listener.fileno() in ready:
            self._accept()
        return bool(ready)

    def _accept(self) -> None:
        for _ in range(ACCEPTED_AT_A_TIME):
            try:
                accepted, _ = self._listener.accept()
            except BlockingIOError:
                break
            except OSError as error:
                if error.errno not in OUT_OF_ROOM or not self._connections:
                    raise
                self._cut_one()
                break
            accepted.setblocking(False)
            if len(self._connections) >= MAX_CONNECTIONS:
                self._cut_one()
            self._connections[accepted.fileno()] = Connection(next(self._numbers), accepted)
            self._poll.register(accepted, select.EPOLLIN)

    def _cut_one(self) -> None:
        """The oldest. No session is counted: its client sends it again when it ends, or reports it."""
        self._hang_up(next(iter(self._connections.values())))
        self._counters.blind(Cause.TOO_MANY_CONNECTIONS)

    def _read(self, connection: Connection) -> None:
        try:
            while self._read_packet(connection):
                pass
        except BlockingIOError:
            return
        except protocol.RemoteProtocolError as error:
            self._counters.lost(CAUSE_OF[error.cause], test=connection.is_test)
        except OSError:
            self._counters.lost(Cause.UNFINISHED, test=connection.is_test)
        self._hang_up(connection)

    def _read_packet(self, connection: Connection) -> bool:
        """Whether more is to come."""
        packet, files, _, _ = socket.recv_fds(connection.socket, protocol.MAX_PACKET_BYTES, 1)
        try:
            event = connection.receiver.receive(packet, bool(files))
            if isinstance(event, protocol.Ended):
                self._take_in(event, files)
            elif isinstance(event, protocol.Opened) and not event.test:
                self._counters.opened()
        finally:
            for file in files:
                os.close(file)
        return isinstance(event, protocol.Opened | protocol.Held)

    def _take_in(self, ended: protocol.Ended, files: list[int]) -> None:
        if ended.dropped_earlier:
            self._counters.lost(Cause.CLIENT_DROPPED, ended.dropped_earlier)
        body = self._body(ended, files)
        if isinstance(body, Cause):
            self._counters.lost(body, test=ended.test)
            return
        from_doctor = ended.test and ended.group == DOCTORS_GROUP
        session = Waiting(None if from_doctor else ended.group, ended.test, body, ended.repeats, from_doctor)
        self._counters.received(session)
        if evicted := self._backlog.add(session):
            self._counters.dropped(evicted, Cause.MEMORY_FULL)

    def _body(self, ended: protocol.Ended, files: list[int]) -> bytes | Cause:
        if ended.loss:
            return CAUSE_OF[ended.loss]
        if ended.size + BOOKKEEPING_BYTES > self._backlog.budget:
            return Cause.TOO_LARGE
        if ended.body is not None:
            return ended.body
        # Copied, because the client's pages are neither locked nor safe from change.
        try:
            fcntl.fcntl(files[0], fcntl.F_GET_SEALS)  # fails unless it is in RAM, where no read can block
            body = os.pread(files[0], ended.size, 0)
        except OSError:
            return Cause.GARBLED
        except MemoryError:
            return Cause.MEMORY_FULL
        _erase(files[0], len(body))
        return body if len(body) == ended.size else Cause.GARBLED

    def _hang_up(self, connection: Connection) -> None:
        self._poll.unregister(connection.socket)
        del self._connections[connection.socket.fileno()]
        connection.socket.close()


def _erase(file: int, size: int) -> None:
    """Clients keep their memory file for the next visit, and it must not keep this patient."""
    zeros = memoryview(bytes(1 << 16))
    with suppress(OSError):  # sealed, or open for reading only
        for start in range(0, size, len(zeros)):
            os.pwrite(file, zeros[: size - start], start)
