"""Takes finished sessions to the daemon without ever waiting, and accounts for those that do not arrive.

The daemon never replies, yet the kernel tells what became of a session: its connection hangs up once the
daemon has read it, and fails if the daemon died first. So the transport keeps that connection for a while.
"""

from __future__ import annotations

import os
import random
import select
import socket
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass, field

from nightround_client import protocol
from nightround_client.body import Body
from nightround_client.memory_file import MemoryFile
from nightround_client.protocol import DropReason
from nightround_client.subjects import Subjects

MAX_DELIVERIES = 8  # descriptors are the application's; past this, one connection stands for several sessions
MAX_REUSED_FILES = 2  # one to fill while the daemon reads the other
MIN_ATTACHMENT_BYTES = 512 << 10  # so that descriptors in flight stay far below the user's limit of 1,024


@dataclass
class Delivery:
    descriptor: int
    pinned_bytes: int
    whole_sessions: int  # not yet counted as dropped
    news: int  # sessions of which the daemon learns only by reading this
    first_visits: list[int] = field(default_factory=list)  # their subjects' keys
    file: MemoryFile | None = None  # to be used again, once it has been read


class Transport:
    """One for each socket path in a process, however many monitors the application makes."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._subjects = Subjects()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._lock = threading.RLock()
        self._deliveries: list[Delivery] = []
        self._spares: list[MemoryFile] = []
        self._random = random.Random()  # the module's own generator is the application's
        self._dropped = 0
        self._unreported = 0
        self._holds = 0
        self._hold: int | None = None

    def forget_parent(self) -> None:
        """After a fork, what is owed and held remains the parent's."""
        for delivery in self._deliveries:
            os.close(delivery.descriptor)
        if self._hold is not None:
            os.close(self._hold)
        self._start_afresh()

    @property
    def dropped(self) -> int:
        with self._lock:
            self._settle_deliveries()
            return self._dropped

    def new_body(self, limit: int) -> Body:
        with self._lock:
            self._settle_deliveries()
            spare = self._spares.pop() if self._spares else None
        if spare:
            with suppress(OSError, MemoryError):  # it can be written without a mapping too
                spare.map()
        return Body(limit, self._random.random, spare)

    def connect(self, greeting: bytes) -> socket.socket | None:
        try:
            connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        except (OSError, AttributeError):  # out of descriptors, or not Linux
            return None
        try:
            connection.connect(self._path)
            connection.send(greeting, socket.MSG_NOSIGNAL)
        except (OSError, ValueError):
            connection.close()
            return None
        return connection

    def change_holds(self, change: int) -> None:
        with self._lock:
            self._holds += change
            self._renew_hold()

    def deliver(
        self, connection: socket.socket | None, greeting: bytes, body: Body, subject: int | None
    ) -> None:
        """End the session that `greeting` opened on `connection`, which this call takes over."""
        visits = int(not protocol.opens_a_test(greeting))  # a lost test is no gap in the daemon's view
        with self._lock:
            self._renew_hold()
            self._settle_deliveries()
            if body.spare and self._has_room_for(body.spare, body.limit):
                self._spares.append(body.spare)
            if sum(delivery.pinned_bytes for delivery in self._deliveries) + body.size > body.limit:
                body.discard(DropReason.CLIENT_FULL)
            if connection and self._finish(connection, body, visits, subject):
                return
            connection = self.connect(greeting)  # the daemon may have started, or restarted, since
            if not (connection and self._finish(connection, body, visits, subject)):
                self._dropped += 1
                self._unreported += visits

    def _finish(self, connection: socket.socket, body: Body, visits: int, subject: int | None) -> bool:
        """Whether the daemon will count this session, as whole or as dropped."""
        repeats = 0 if subject is None else self._subjects.repeats(subject)
        with connection:
            packet = protocol.encode_end(body.size, self._unreported, body.loss, repeats) + body.inline
            rights = [_rights_to(body.file.descriptor)] if body.file else []
            try:
                connection.sendmsg([packet], rights, socket.MSG_NOSIGNAL)
            except ConnectionError:
                return False
            except OSError:  # the kernel is short of something; the daemon will see an unfinished session
                self._dropped += 1
                return True
            pinned = max(body.size, MIN_ATTACHMENT_BYTES) if body.file else body.size
            connection.shutdown(socket.SHUT_WR)
            delivery = Delivery(connection.detach(), pinned, int(not body.loss), self._unreported + visits)
        if subject is not None and body.size and not repeats:
            self._subjects.add(subject, self._random.randrange(1, 1 << 64))
            delivery.first_visits.append(subject)
        if body.file and self._has_room_for(body.file, body.limit):
            delivery.file = body.file
        self._keep(delivery)
        self._dropped += bool(body.loss)
        self._unreported = 0
        return True

    def _has_room_for(self, file: MemoryFile, limit: int) -> bool:
        files = [file, *self._spares, *(delivery.file for delivery in self._deliveries if delivery.file)]
        return len(files) <= MAX_REUSED_FILES and sum(each.size for each in files) <= limit // 2

    def _keep(self, delivery: Delivery) -> None:
        if len(self._deliveries) == MAX_DELIVERIES:  # the daemon reads in order, so the later speaks for both
            earlier = self._deliveries.pop()
            os.close(earlier.descriptor)
            delivery.pinned_bytes += earlier.pinned_bytes
            delivery.whole_sessions += earlier.whole_sessions
            delivery.news += earlier.news
            delivery.first_visits += earlier.first_visits
        self._deliveries.append(delivery)

    def _settle_deliveries(self) -> None:
        for delivery in list(self._deliveries):
            if fate := _fate(delivery.descriptor):
                self._deliveries.remove(delivery)
                os.close(delivery.descriptor)
                if fate & select.POLLERR:
                    self._dropped += delivery.whole_sessions
                    self._unreported += delivery.news
                    for subject in delivery.first_visits:
                        self._subjects.forget(subject)
                elif delivery.file:
                    self._spares.append(delivery.file)

    def _renew_hold(self) -> None:
        """Keep one hold open while any is wanted, also towards a daemon that has restarted."""
        if self._hold is not None and (self._holds <= 0 or _fate(self._hold)):
            hold, self._hold = self._hold, None
            os.close(hold)
        if self._hold is None and self._holds > 0 and (connection := self.connect(protocol.encode_busy())):
            self._hold = connection.detach()


def _rights_to(descriptor: int) -> tuple[int, int, bytes]:
    return socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", descriptor)


def _fate(descriptor: int) -> int:
    """0 while the daemon's end is open; then POLLHUP, with POLLERR if it left something unread."""
    poll = select.poll()
    poll.register(descriptor, 0)
    return sum(events for _, events in poll.poll(0))
