"""The worker runs only while the device is idle."""

import time

import numpy as np

from nightround.service.activity import Activity, Phase
from nightround.service.state.rate_limiter import BURST, SHORTEST_GAP, SUSTAINED_GAP, RateLimiter
from tests.support.daemon import cpu_seconds, process_status
from tests.support.traps import records, slow_record


def test_no_verifier_runs_while_a_session_is_open_and_the_backlog_then_drains(daemon):
    with daemon.monitor.session() as session:
        session.record(*(each[0] for each in records(1)))
        daemon.send(*slow_record(300_000))
        daemon.send(*records(30))
        daemon.wait_until(lambda: daemon.status()["sessions"]["waiting"] == 31)
        time.sleep(0.3)
        assert daemon.worker is None

    worker = daemon.wait_until(lambda: daemon.worker)
    while process_status(worker):  # again and again, so that it is caught loading and caught verifying
        with daemon.monitor.busy():
            daemon.catch_up()
            daemon.wait_until(lambda: process_status(worker).get("State", "T").startswith("T"))
            if process_status(worker):
                before = cpu_seconds(worker)
                time.sleep(0.1)
                assert cpu_seconds(worker) - before < 0.001
        time.sleep(0.2)

    sessions = daemon.settle()["sessions"]
    assert (sessions["verified"], sessions["dropped"]) == (32, 0)
    assert daemon.worker is None


def test_sigterm_waives_the_quiet_period_and_verifies_the_backlog(make_daemon):
    daemon = make_daemon(idle_after=3600, shutdown_within=100).start()
    daemon.send(*records(25))
    assert daemon.stop() == 0
    status = daemon.status()
    assert (status["sessions"]["verified"], status["level"], status["running"]) == (25, "UNKNOWN", False)
    assert not daemon.socket.exists()


def test_sigterm_gives_up_in_time_and_counts_what_is_left(make_daemon):
    daemon = make_daemon(shutdown_within=0.3).start()
    daemon.send(*slow_record(1e12))
    worker = daemon.wait_until(lambda: daemon.worker)
    assert daemon.stop() == 0
    assert daemon.status()["sessions"]["dropped_by_cause"] == {"shut_down": 1}
    assert not process_status(worker)


def test_the_quiet_period_starts_again_with_each_session():
    activity = Activity(idle_after=10, now=0)
    story = [
        (9, 0, Phase.QUIET),
        (9.5, 1, Phase.CLINICAL),
        (100, 1, Phase.CLINICAL),
        (101, 0, Phase.QUIET),
        (110.9, 0, Phase.QUIET),
        (111, 0, Phase.VERIFYING),
        (112, 2, Phase.CLINICAL),
    ]
    for now, connections, phase in story:
        if connections:
            activity.connected()
        activity.update(now, connections=connections, backlog=True)
        assert activity.phase is phase


def test_a_burst_is_saved_at_once_and_a_stream_at_a_slower_pace():
    pace, times = RateLimiter(), [1000.0]
    for _ in range(100):
        pace.saved(times[-1])
        times.append(pace.next_save(idle=False))
    gaps = np.diff(times)
    np.testing.assert_allclose(gaps[:BURST], SHORTEST_GAP)
    np.testing.assert_allclose(gaps[-50:], SUSTAINED_GAP)
