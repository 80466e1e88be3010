"""One suite for both clients. The listener reads only between commands, so a client that waits hangs."""

import resource
import subprocess

import numpy as np
import pytest

from nightround_client.protocol import DropReason, Held, Opened
from tests.client.driver import LARGE, MEMORY_LIMIT

pytestmark = pytest.mark.timeout(120)


@pytest.fixture(scope="module")
def cancelled(compile_application):
    return compile_application("c++", "cancelled.cpp", "-std=c++11")


@pytest.mark.parametrize(("records", "width"), [(1, 5), (3, LARGE), (5000, 21)])
def test_records_arrive_as_they_were_when_recorded(application, listen, records, width):
    daemon = listen()
    assert application.do(f"sessions 1 {records} {width}") == 0
    [session] = daemon.read().whole
    expected = np.tile(np.arange(width, dtype=np.float32), (records, 1))
    expected[:, 0] = range(records)
    np.testing.assert_array_equal([record.inputs["x"] for record in session], expected, strict=True)
    assert all(record.outputs.tolist() == [0.25, 0.75] for record in session)
    assert daemon.ended[0].group == "F"


def test_a_reused_memory_file_never_changes_a_session_that_is_still_unread(application, listen):
    daemon, sent = listen(), []
    for burst in ([LARGE], [LARGE + 1], [20, 2 * LARGE, LARGE + 2, 30_000], [30_001], [3 * LARGE] * 3, [21]):
        application.do(*(f"sessions 1 2 {width}" for width in burst))
        sent += burst
        daemon.read()
    for width, session in zip(sent, daemon.whole, strict=True):
        assert [record.inputs["x"].tolist() for record in session] == [[n, *range(1, width)] for n in (0, 1)]


def test_one_memory_file_serves_while_the_daemon_keeps_up(application, listen):
    daemon = listen()
    for width in (LARGE, 20, LARGE, 2 * LARGE):
        application.do(f"sessions 1 1 {width}")
        daemon.read()
    assert (len(daemon.whole), len(daemon.inodes)) == (4, 1)


def test_a_burst_of_a_thousand_sessions_loses_none(application, listen):
    daemon = listen()
    assert application.do("threads 250 2 20") == 0
    assert (len(daemon.read().whole), daemon.dropped) == (1000, 0)


def test_drops_while_the_daemon_is_absent_are_reported_once(application, listen):
    assert application.do("sessions 7 1 20", "busy", "idle") == 7
    daemon = listen()
    for _ in range(3):
        assert application.do("sessions 1 1 20") == 7
        daemon.read()
    assert [event.dropped_earlier for event in daemon.ended] == [7, 0, 0]


def test_a_lost_test_session_is_not_reported_as_a_patients(application, listen):
    start_up_check = ("open 1", "record 1 20", "close")
    application.do(*start_up_check)
    frozen = listen()
    application.do(*start_up_check)
    frozen.die()
    daemon = listen()
    assert application.do("sessions 1 1 20") == 2
    assert (len(daemon.read().whole), daemon.dropped) == (1, 0)


@pytest.mark.parametrize("daemon_is", ["absent", "frozen", "flooded"])
def test_memory_and_descriptors_stay_bounded(application, listen, daemon_is):
    daemon = None if daemon_is == "absent" else listen(backlog=4096 if daemon_is == "frozen" else 3)
    application.do(f"sessions 2 1 {LARGE}")
    memory, descriptors = application.footprint()
    dropped = application.do(f"sessions 98 1 {LARGE}", "sessions 5000 1 20")
    assert application.footprint()[0] < memory + (2 << 20)
    assert application.footprint()[1] <= descriptors + 8

    daemon = (daemon or listen()).read()
    assert sum(event.size for event in daemon.ended) <= MEMORY_LIMIT
    assert application.do(f"sessions 1 1 {LARGE}") == dropped == daemon.read().dropped
    assert len(daemon.whole) + dropped == 5101


@pytest.mark.parametrize("width", [20, LARGE])
@pytest.mark.parametrize("saw_it_open", [True, False])
def test_a_session_survives_a_restart_of_the_daemon(application, listen, width, saw_it_open):
    first = listen()
    application.do("open", f"record 2 {width}")
    (first.read() if saw_it_open else first).die()
    second = listen()
    assert application.do(f"record 1 {width}", "close") == 0
    assert [len(session) for session in second.read().whole] == [3]


def test_a_daemon_that_dies_for_good_raises_no_signal(application, listen):
    daemon = listen()
    application.do("busy", "open", "record 1 20")
    daemon.read().die()
    assert application.do(f"record 1 {LARGE}", "close", "idle") == 1


def test_what_a_frozen_daemon_took_to_its_grave_is_reported_to_the_next(application, listen):
    application.do("sessions 3 1 20")
    frozen = listen()
    assert application.do("sessions 30 1 20", "open", "nonsense", "close") == 4
    frozen.die()
    daemon = listen()
    assert application.do("sessions 2 1 20") == 34
    assert (len(daemon.read().whole), daemon.dropped) == (2, 34)


def test_sessions_and_holds_are_open_for_as_long_as_they_last(application, listen):
    daemon = listen()
    application.do("busy", "open 1", "record 1 20")
    assert daemon.read().open == [Held(), Opened(group=None, test=True)]
    application.do("close", "close", "record 1 20")
    assert daemon.read().open == [Held()]
    application.do("idle")
    assert (daemon.read().open, len(daemon.whole), daemon.dropped) == ([], 1, 0)


def test_a_hold_is_renewed_after_a_restart(application, listen):
    first = listen()
    application.do("busy")
    first.read().die()
    second = listen()
    application.do("sessions 1 1 20")
    assert second.read().open == [Held()]


def test_a_killed_application_leaves_an_unfinished_session(application, listen):
    daemon = listen()
    application.do("open", "record 3 20")
    application.process.kill()
    application.process.wait()
    assert (daemon.read().errors, daemon.whole) == ([DropReason.UNFINISHED], [])


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [("nonsense", DropReason.UNENCODABLE), (f"record 1 {30 * LARGE}", DropReason.OVERSIZED)],
)
def test_a_session_that_lost_a_record_is_dropped_whole(application, listen, mistake, cause):
    daemon = listen()
    assert application.do("open", "record 2 20", mistake, "record 2 20", "close") == 1
    assert [(event.loss, event.size) for event in daemon.read().ended] == [(cause, 0)]


@pytest.mark.parametrize("limit", [resource.RLIMIT_NOFILE, resource.RLIMIT_FSIZE])
def test_an_application_at_its_limits_only_drops(application, listen, limit):
    daemon = listen()
    application.do("sessions 0 0 0")
    application.limit(limit, 3)
    assert application.do(f"sessions 2 1 {LARGE}") == 2
    application.limit(limit, resource.getrlimit(limit)[0])
    application.do(f"sessions 1 1 {LARGE}")
    assert (len(daemon.read().whole), daemon.dropped) == (1, 2)


def test_a_forked_child_repeats_neither_the_parents_session_nor_its_drops(application, listen):
    application.do("sessions 4 1 20")
    daemon = listen()
    assert application.do("open", f"record 2 {LARGE}", "fork 1 7 20", "record 1 20", "close") == 4
    assert sorted(len(session) for session in daemon.read().whole) == [3, 7]
    assert daemon.dropped == 4


def test_the_cpp_classes_close_by_scope(compile_application, listen, path):
    daemon = listen()
    subprocess.run([compile_application("c++", "scoped.cpp", "-std=c++11"), path], check=True)
    [[record]] = daemon.read().whole
    assert record.inputs["signal"].tolist() == [[1, 2, 3], [4, 5, 6]]
    assert (record.inputs["age"], record.outputs["speed"].tolist()) == (71, [1.5])
    assert (daemon.ended[0].group, daemon.open) == ("M", [])


@pytest.mark.parametrize("call", ["open", "record", "close", "busy", "dropped", "none"])
def test_a_cancelled_thread_ends_its_session_and_the_application_goes_on(cancelled, listen, path, call):
    daemon = listen()
    subprocess.run([cancelled, path, call], check=True)
    assert [len(session) for session in daemon.read().whole] == [1, 1]


def test_the_header_builds_and_drops_on_other_systems(compile_application, path):
    program = compile_application("c++", "scoped.cpp", "-std=c++11", "-U__linux__")
    assert subprocess.run([program, path]).returncode == 1
