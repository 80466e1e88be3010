"""What only the Python client has to get right."""

import os
import socket
import threading

import numpy as np
import pytest

from nightround_client import Monitor
from nightround_client.protocol import DropReason


def visit(monitor, x=1.0):
    with monitor.session() as session:
        session.record(x, 0.5)


class Failing:
    def __init__(self, error):
        self.error = error

    def __array__(self, *arguments, **options):
        raise self.error


def test_the_applications_exception_passes_through_untouched(path, listen):
    daemon, monitor, failure = listen(), Monitor(path), KeyError("the application's own")

    def diagnose():
        with monitor.busy(), monitor.session() as session:
            session.record(1.0, 0.5)
            raise failure

    with pytest.raises(KeyError) as caught:
        diagnose()
    assert caught.value is failure
    assert failure.__context__ is None
    assert (len(daemon.read().whole), daemon.open) == (1, [])


def test_a_failed_conversion_is_swallowed_but_an_interrupt_is_not(path, listen):
    daemon = listen()
    visit(Monitor(path), Failing(RuntimeError("a tensor on the GPU")))
    with pytest.raises(KeyboardInterrupt):
        visit(Monitor(path), Failing(KeyboardInterrupt()))
    assert [event.loss for event in daemon.read().ended] == [DropReason.UNENCODABLE] * 2


def test_a_monitor_for_each_visit_still_reports_drops(path, listen):
    visit(Monitor(path))
    daemon = listen()
    visit(Monitor(path))
    assert daemon.read().dropped == 1


def test_threads_may_share_a_session(path, listen):
    daemon = listen()
    with Monitor(path).session() as session:

        def record(number):
            for _ in range(20):
                session.record(np.full(9000, number), number)

        threads = [threading.Thread(target=record, args=[number]) for number in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    [records] = daemon.read().whole
    assert len(records) == 80
    assert all((record.inputs == record.outputs).all() for record in records)


@pytest.mark.parametrize("name", ["x" * 200, "nul\0byte"])
def test_an_impossible_path_only_drops(path, name):
    monitor = Monitor(path / name)
    visit(monitor)
    assert monitor.dropped == 1


def test_without_unix_sockets_every_session_is_dropped(path, monkeypatch):
    for module, name in [(socket, "AF_UNIX"), (os, "memfd_create"), (os, "O_TMPFILE")]:
        monkeypatch.delattr(module, name)
    monitor = Monitor(path)
    with monitor.busy():
        visit(monitor)
        visit(monitor, np.ones(100_000))
    assert monitor.dropped == 2


def test_a_python_built_without_memfd_still_sends_large_records(path, listen, monkeypatch):
    monkeypatch.delattr(os, "memfd_create")
    daemon = listen()
    visit(Monitor(path), np.ones(100_000))
    assert daemon.read().whole[0][0].inputs.sum() == 100_000
