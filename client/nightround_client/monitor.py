"""The application's view: a monitor, its sessions and its busy holds."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from nightround_client import protocol
from nightround_client.body import Body
from nightround_client.operator_socket import Reply, ask_in_background
from nightround_client.subjects import subject_key
from nightround_client.transport import Transport

DEFAULT_MEMORY_LIMIT = 256 << 20

_transports: dict[str, Transport] = {}
_open_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


class Monitor:
    """Sends what the certified model saw and said to the Nightround daemon.

        monitor = Monitor()
        with monitor.session(group="F") as session:
            session.record(x, output)

    Nothing here waits for the daemon or raises, whether it is absent, frozen or restarting. Threads may
    share a monitor and a session. `memory_limit` bounds, in bytes, one record, and also all that a slow
    daemon has yet to read; a session that would pass either is dropped.
    """

    def __init__(
        self,
        socket_path: str | os.PathLike[str] | None = None,
        *,
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
    ) -> None:
        self.socket_path = os.fspath(socket_path or protocol.DEFAULT_SOCKET)
        self._memory_limit = memory_limit

    @property
    def _transport(self) -> Transport:
        """Looked up, not held, so that a monitor can be copied and pickled."""
        path = self.socket_path
        return _transports.get(path) or _transports.setdefault(path, Transport(path))

    @property
    def dropped(self) -> int:
        """How many sessions this process could not hand to the daemon, which is told when it is back."""
        return self._transport.dropped

    def session(self, group: object = None, *, subject: object = None, test: bool = False) -> Session:
        """Open one patient's visit. A `test` session goes the whole way but enters no statistic.

        Visits whose `subject` has the same `str` are one patient's. It never leaves this process.
        """
        body = self._transport.new_body(self._memory_limit)
        try:
            name, key = None if group is None else str(group), None if test else subject_key(subject)
        except Exception:  # converting runs the application's own code
            name = key = None
            body.discard(protocol.DropReason.UNENCODABLE)
        return Session(self._transport, protocol.encode_open(name, bool(test)), body, key)

    @contextmanager
    def busy(self) -> Iterator[None]:
        """Hold the verifiers back during clinical work that is outside any session."""
        process = os.getpid()
        self._transport.change_holds(+1)
        try:
            yield
        finally:
            if os.getpid() == process:
                self._transport.change_holds(-1)

    def send_outcomes(
        self, certified: object, observed: object, *, groups: object = None, output: str | None = None
    ) -> Future[Reply]:
        """Send what the model said for at least a pool of cases, and what later proved true.

        Returns at once. Keep the batch until its reply is `ok`: one that is sent twice counts once.
        """
        batch = {"certified": certified, "observed": observed, "groups": groups, "output": output}
        return ask_in_background(self.socket_path, {"command": "outcomes", **batch})


class Session:
    """One visit. No verifier runs until it is closed, and only then do its records leave the process."""

    def __init__(self, transport: Transport, greeting: bytes, body: Body, subject: int | None) -> None:
        self._subject = subject
        self._transport = transport
        self._greeting = greeting
        self._body: Body | None = body
        self._lock = threading.RLock()
        self._connection = transport.connect(greeting)
        _open_sessions.add(self)

    def record(self, x: object, output: object) -> None:
        """Copy one input, without a batch axis, and the certified model's output for it.

        Each is anything that numpy can convert, or a dict of such by name. Both may be reused at once.
        Of a long session, only a uniform sample is copied.
        """
        with self._lock:
            if self._body:
                self._body.append(x, output)

    def close(self) -> None:
        with self._lock:
            body, self._body = self._body, None
        if body:
            with suppress(Exception):  # the last line of defence: no fault of ours may reach a diagnosis
                self._transport.deliver(self._connection, self._greeting, body, self._subject)

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, object]:
        """A copy is a closed session, as in a forked child: the visit remains the original's."""
        return {"_body": None}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _leave_to_parent(self) -> None:
        self._lock = threading.RLock()
        self._body = None
        if self._connection:
            self._connection.close()


def _after_fork() -> None:
    for transport in _transports.values():
        transport.forget_parent()
    for session in _open_sessions:
        session._leave_to_parent()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
