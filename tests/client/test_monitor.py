"""What only the Python client has to get right."""

import copy
import os
import pickle
import random
import socket
import threading
import tracemalloc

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


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_copied_monitor_works_and_a_copied_session_is_closed(path, listen, duplicate):
    daemon, monitor = listen(), Monitor(path, memory_limit=1000)
    with monitor.session(subject="Mrs Smith") as session:
        session.record(1.0, 0.5)
        other_monitor, other_session = duplicate((monitor, session))
        assert b"Smith" not in pickle.dumps((monitor, session))
        with other_session:
            other_session.record(2.0, 0.5)
    visit(other_monitor, 3.0)
    visit(other_monitor, np.ones(1000))
    assert [[record.inputs for record in records] for records in daemon.read().whole] == [[1], [3]]
    assert monitor.dropped == 1


@pytest.mark.parametrize("dtype", ["<f4", ">i2", np.longdouble])
def test_a_record_past_the_limit_is_never_copied(path, listen, dtype):
    daemon, volume = listen(), np.broadcast_to(np.ones(1, dtype), (600, 512, 512))
    tracemalloc.start()
    visit(Monitor(path), volume)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1 << 20
    assert [event.loss for event in daemon.read().ended] == [DropReason.OVERSIZED]


def test_a_subject_without_a_str_drops_the_visit(path, listen):
    class Nameless:
        def __str__(self):
            raise RuntimeError

    daemon = listen()
    with Monitor(path).session(subject=Nameless()) as session:
        session.record(1.0, 0.5)
    assert [event.loss for event in daemon.read().ended] == [DropReason.UNENCODABLE]


def test_the_applications_random_numbers_are_left_alone(path):
    before = random.getstate()
    visit(Monitor(path))
    assert random.getstate() == before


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
