"""The sockets that reply: one line of JSON in, one line out. A slow caller never holds the daemon up."""

import json
import pwd
import select
import socket
import struct
from collections.abc import Callable
from contextlib import suppress

from nightround.service.host.sockets import ControlSockets
from nightround_client.operator_socket import Reply

MAX_CALLERS = 8
MAX_REQUEST_BYTES = 32 << 20  # 100,000 cases of a dozen classes, at full precision
READ_BYTES = 1 << 20
CREDENTIALS = struct.Struct("iII")  # process, user, group


class ControlServer:
    def __init__(self, listeners: ControlSockets, carry_out: Callable[[bytes, str | None], Reply]) -> None:
        """`carry_out` is given a request and the operator's account, or None if it came from no operator."""
        self._listeners = listeners
        self._carry_out = carry_out
        self._requests: dict[socket.socket, bytearray] = {}
        self._poll = select.epoll()
        for listener in listeners:
            self._poll.register(listener, select.EPOLLIN)

    def fileno(self) -> int:
        return self._poll.fileno()

    def serve(self) -> bool:
        """Whether a caller has been dealt with."""
        waiting = len(self._requests)
        ready = {descriptor for descriptor, _ in self._poll.poll(0)}
        for caller in [each for each in self._requests if each.fileno() in ready]:
            self._read(caller)
        for listener in self._listeners:
            if listener.fileno() in ready:
                self._accept(listener)
        return len(self._requests) < waiting

    def _accept(self, listener: socket.socket) -> None:
        if len(self._requests) >= MAX_CALLERS:
            self._hang_up(next(iter(self._requests)))
        with suppress(OSError):
            caller, _ = listener.accept()
            caller.setblocking(False)
            self._requests[caller] = bytearray()
            self._poll.register(caller, select.EPOLLIN)

    def _read(self, caller: socket.socket) -> None:
        try:
            piece = caller.recv(READ_BYTES)
        except OSError:
            piece = b""
        request = self._requests[caller]
        if len(request) <= MAX_REQUEST_BYTES:  # the rest is only drained, so that the caller gets to read why
            request += piece
        if b"\n" in piece:
            reply = self._answer(request, caller)
            with suppress(OSError):
                caller.send(json.dumps(reply._asdict()).encode() + b"\n", socket.MSG_NOSIGNAL)
        if b"\n" in piece or not piece:
            self._hang_up(caller)

    def _answer(self, request: bytearray, caller: socket.socket) -> Reply:
        if len(request) > MAX_REQUEST_BYTES:
            return Reply(False, f"The request is larger than {MAX_REQUEST_BYTES >> 20} MB. Send it in parts.")
        is_operator = caller.getsockname() == self._listeners.operator.getsockname()
        return self._carry_out(bytes(request), _account(caller) if is_operator else None)

    def _hang_up(self, caller: socket.socket) -> None:
        self._poll.unregister(caller)
        del self._requests[caller]
        caller.close()


def _account(caller: socket.socket) -> str:
    """As the kernel vouches for it."""
    _, user, _ = CREDENTIALS.unpack(
        caller.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS.size)
    )
    with suppress(KeyError):
        return pwd.getpwuid(user).pw_name
    return str(user)
