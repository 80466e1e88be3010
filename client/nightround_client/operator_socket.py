"""Requests on the operator's socket: one line of JSON each way. Unlike sessions, these wait for a reply."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nightround_client.protocol import DEFAULT_SOCKET, OPERATOR_SUFFIX

REQUEST_VERSION = 1
MAX_REPLY_BYTES = 1 << 16


class Reply(NamedTuple):
    ok: bool  # the batch is stored; otherwise keep it, and send it again
    message: str
    repeated: bool = False  # it was stored before, and still counts once

    def __bool__(self) -> bool:
        return self.ok


def ask(socket_path: str | os.PathLike[str], request: Mapping[str, Any], timeout: float) -> dict[str, Any]:
    """`socket_path` is the application's. Raises OSError if the daemon does not answer."""
    line = json.dumps({"version": REQUEST_VERSION, **request}, default=_plain).encode() + b"\n"
    with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM) as connection:
        connection.settimeout(timeout)
        connection.connect(os.fspath(socket_path) + OPERATOR_SUFFIX)
        connection.sendall(line, socket.MSG_NOSIGNAL)
        with connection.makefile("rb") as stream:
            answer = stream.readline(MAX_REPLY_BYTES)
    if not answer.endswith(b"\n"):
        raise ConnectionError("it hung up")
    return dict(json.loads(answer))


def send_outcomes(
    certified: object,
    observed: object,
    *,
    groups: object = None,
    output: str | None = None,
    socket_path: str | os.PathLike[str] | None = None,
    timeout: float = 30,
) -> Reply:
    """Send what the model said for a batch of cases, and what proved true. Never raises.

    It waits for the daemon, so call it outside clinical work. The batch needs at least a pool of cases.
    """
    request = {"certified": certified, "observed": observed, "groups": groups, "output": output}
    try:
        reply = ask(socket_path or DEFAULT_SOCKET, {"command": "outcomes", **request}, timeout)
    except PermissionError:
        return Reply(False, "This user may not send outcomes. Add it to the operator's group.")
    except (OSError, AttributeError):  # the latter where there are no Unix sockets
        return Reply(False, "The Nightround daemon did not answer. Send the batch again later.")
    except Exception:  # its text could quote a value
        return Reply(False, "The batch cannot be sent. Give lists or arrays of numbers and class names.")
    return Reply(bool(reply.get("ok")), str(reply.get("message")), bool(reply.get("repeated")))


def _plain(value: object) -> object:
    array = np.asarray(value)
    if array.dtype == object and not array.ndim:
        raise TypeError("not an array")
    return array.tolist()
