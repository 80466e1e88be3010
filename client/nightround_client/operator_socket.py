"""Requests on the operator's socket and the outcomes' socket: one line of JSON each way."""

from __future__ import annotations

import json
import os
import socket
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from nightround_client.protocol import OPERATOR_SUFFIX, OUTCOMES_SUFFIX

REQUEST_VERSION = 1
MAX_REPLY_BYTES = 1 << 16
MAX_UNDER_WAY = 4  # each holds a thread and a descriptor of the application's
PATIENCE_SECONDS = 30
THREAD_NAME = "nightround-request"


class Reply(NamedTuple):
    ok: bool  # the daemon has stored it
    message: str  # never quotes a value
    repeated: bool = False  # it was stored before, and still counts once

    def __bool__(self) -> bool:
        return self.ok


def ask(socket_path: str | os.PathLike[str], request: Mapping[str, Any], timeout: float) -> dict[str, Any]:
    """Waits for the reply, and raises OSError without one. `socket_path` is the application's."""
    return _exchange(_addresses(socket_path, request), _encode(request), timeout)


def ask_in_background(socket_path: str, request: Mapping[str, Any]) -> Future[Reply]:
    """Copies the request and returns at once. Every failure becomes a reply."""
    reply: Future[Reply] = Future()
    reply.set_running_or_notify_cancel()
    try:
        line = _encode(request)
    except Exception:  # converting runs the application's own code, and its errors could quote a value
        reply.set_result(Reply(False, "This cannot be sent. Give lists or arrays of numbers and names."))
        return reply
    if not _start_thread(lambda: reply.set_result(_reply_to(_addresses(socket_path, request), line))):
        reply.set_result(Reply(False, "Too many requests await the daemon. Send this again later."))
    return reply


def _start_thread(work: Callable[[], None]) -> bool:
    if sum(thread.name == THREAD_NAME for thread in threading.enumerate()) >= MAX_UNDER_WAY:
        return False
    try:
        threading.Thread(target=work, name=THREAD_NAME, daemon=True).start()  # never delays an exit
    except RuntimeError:  # the application is at its limit of threads, or is exiting
        return False
    return True


def _addresses(socket_path: str | os.PathLike[str], request: Mapping[str, Any]) -> list[str]:
    """Outcomes have a socket of their own. The operator's takes them too, and is all that 0.1.0 has."""
    own = [OUTCOMES_SUFFIX] if request.get("command") == "outcomes" else []
    return [os.fspath(socket_path) + suffix for suffix in (*own, OPERATOR_SUFFIX)]


def _reply_to(addresses: list[str], line: bytes) -> Reply:
    try:
        answer = _exchange(addresses, line, PATIENCE_SECONDS)
    except PermissionError:
        return Reply(False, "This account may not send outcomes. Add it to the application's socket's group.")
    except Exception:  # also where there are no Unix sockets
        return Reply(False, "The Nightround daemon did not answer. Send this again later.")
    return Reply(bool(answer.get("ok")), str(answer.get("message")), bool(answer.get("repeated")))


def _exchange(addresses: list[str], line: bytes, timeout: float) -> dict[str, Any]:
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as connection:
        connection.settimeout(timeout)
        if all(connection.connect_ex(address) for address in addresses[:-1]):
            connection.connect(addresses[-1])
        connection.sendall(line, socket.MSG_NOSIGNAL)
        with connection.makefile("rb") as stream:
            answer = stream.readline(MAX_REPLY_BYTES)
    if not answer.endswith(b"\n"):
        raise ConnectionError("it hung up")
    return dict(json.loads(answer))


def _encode(request: Mapping[str, Any]) -> bytes:
    return json.dumps({"version": REQUEST_VERSION, **request}, default=_plain).encode() + b"\n"


def _plain(value: object) -> object:
    array = np.asarray(value)
    if array.dtype == object and not array.ndim:
        raise TypeError("not an array")
    return array.tolist()
