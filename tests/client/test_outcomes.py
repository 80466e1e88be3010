"""Late outcomes, against a stand-in for the daemon that answers only when told to."""

import json
import socket
import subprocess
import sys

import numpy as np
import pytest

from nightround_client import Monitor, Reply, operator_socket


@pytest.fixture(params=["outcomes", "operator"])
def server(path, request):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{path}.{request.param}")
        listener.listen()
        yield listener


def answer(server, reply):
    """Returns the request."""
    with server.accept()[0] as connection, connection.makefile("rb") as stream:
        request = json.loads(stream.readline())
        connection.sendall(reply)
    return request


def test_a_batch_is_copied_at_once_and_answered_later(path, server):
    certified = np.full((50_000, 2), 0.5, np.float32)  # more than a socket's buffer holds
    reply = Monitor(path).send_outcomes(certified, np.array(["ill"] * 50_000), groups=("F", None) * 25_000)
    certified[:] = 0
    assert not reply.done()
    request = answer(server, b'{"ok": true, "message": "Stored.", "repeated": true}\n')
    assert reply.result(30) == Reply(True, "Stored.", repeated=True)
    assert request == {
        "version": 1,
        "command": "outcomes",
        "certified": [[0.5, 0.5]] * 50_000,
        "observed": ["ill"] * 50_000,
        "groups": ["F", None] * 25_000,
        "output": None,
    }


@pytest.mark.parametrize("said", [b"", b'{"ok": tr', b"nonsense\n", b"[1]\n", b'{"ok": false}\n'])
def test_only_a_clear_yes_counts_as_stored(path, server, said):
    reply = Monitor(path).send_outcomes([0.5], [1])
    answer(server, said)
    assert not reply.result(30)


def test_an_absent_daemon_is_a_reply_and_no_exception(path):
    assert "did not answer" in Monitor(path).send_outcomes([0.5], [1]).result(30).message


def test_a_batch_that_cannot_be_converted_is_a_reply_that_quotes_nothing(path):
    reply = Monitor(path).send_outcomes([{"Mrs Smith"}], [1]).result(0)
    assert not reply.ok
    assert "Smith" not in reply.message


def test_a_frozen_daemon_is_given_up_on(path, server, monkeypatch):
    monkeypatch.setattr(operator_socket, "PATIENCE_SECONDS", 0.05)
    assert "did not answer" in Monitor(path).send_outcomes([0.5], [1]).result(30).message


def test_a_frozen_daemon_holds_few_threads_and_does_not_delay_the_exit(path, server):
    application = f"""
import threading, nightround_client
nightround_client.operator_socket.PATIENCE_SECONDS = 3600
replies = [nightround_client.Monitor({str(path)!r}).send_outcomes([0.5], [1]) for _ in range(100)]
print(threading.active_count(), sum("Too many" in each.result().message for each in replies if each.done()))
"""
    assert subprocess.check_output([sys.executable, "-c", application], timeout=120).split() == [b"5", b"96"]
