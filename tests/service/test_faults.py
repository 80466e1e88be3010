"""Faults of the machine and of the worker. Whatever blinds the monitor shows as `coverage` or UNKNOWN."""

import os
import resource
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time

import pytest

from nightround.report.code import decode
from nightround.report.lease import LEASE_SECONDS, Liveness, liveness
from tests.support import bundles, endurance
from tests.support.daemon import PATIENCE, cpu_seconds, process_status, wait_until
from tests.support.traps import faulty_records, records, slow_record

YEAR = 365 * 24 * 3600
WRONG_CLOCK = """
import datetime, pathlib, time
true_time = time.time
time.time = lambda: true_time() + float(pathlib.Path("clock").read_text())
class WrongDatetime(datetime.datetime):
    now = classmethod(lambda cls, tz=None: cls.fromtimestamp(time.time(), tz))
datetime.datetime = WrongDatetime
"""


def test_a_frozen_or_dead_daemon_never_reads_as_ok(daemon, monkeypatch):
    daemon.send(*records(22))
    codes = [daemon.settle()["code"]]
    assert daemon.cli("status").returncode == 0

    daemon.signal(signal.SIGSTOP)
    wait_until(lambda: process_status(daemon.pid)["State"].startswith("T"))
    assert (daemon.status()["level"], liveness(daemon.state)) == ("UNKNOWN", Liveness.STUCK)
    codes.append(daemon.status()["code"])
    daemon.signal(signal.SIGCONT)
    daemon.wait_until(lambda: daemon.status()["code"] not in codes)
    codes.append(daemon.status()["code"])

    with monkeypatch.context() as later:  # as if it had hung, and not renewed its lease
        now = time.monotonic()
        later.setattr("time.monotonic", lambda: now + LEASE_SECONDS + 60)
        assert daemon.status()["level"] == "UNKNOWN"

    daemon.kill()
    down = daemon.cli("status")
    assert down.returncode == 3
    assert "NOT RUNNING" in down.stdout
    codes.append(daemon.status()["code"])
    codes.append(daemon.start().status()["code"])

    readings = [decode(code).reading for code in codes]
    assert [each.level for each in readings] == ["OK", "UNKNOWN", "OK", "UNKNOWN", "OK"]
    serials = [each.serial for each in readings]
    assert serials == sorted(set(serials))


def test_a_power_cut_keeps_pools_and_alarms_and_counts_what_was_unsealed_or_waiting(daemon):
    daemon.send(*faulty_records(104))
    before, pools = daemon.settle(), daemon.rows("pools")
    with daemon.monitor.busy():
        daemon.send(*records(2))
        daemon.wait_until(lambda: daemon.status()["sessions"]["waiting"] == 2)
        daemon.kill()
    assert daemon.cli("status").returncode == 2
    after = daemon.start().status()
    assert (after["level"], after["alarms"], after["recent"]) == ("ALERT", before["alarms"], before["recent"])
    assert (after["sessions"]["verified"], after["sessions"]["dropped_by_cause"]) == (
        99,
        {"shut_down": 5 + 2},
    )
    assert daemon.rows("pools") == pools
    assert sum("ALERT harm" in line for line in daemon.alerts) == 1


def test_kills_at_random_moments_lose_no_saved_tally(make_daemon):
    seen = endurance.survive_kills(make_daemon(idle_after=0), *records(60), ["F", "M"] * 30, kills=3)
    assert seen["verified"] >= 23


def test_memory_and_open_files_stay_flat(daemon):
    first, *_, last = endurance.footprint_over(daemon, *records(2500), ["F", "M"] * 1250, rounds=3)
    assert last[0] == 7500
    assert last[1] - first[1] < 3
    assert last[2] == first[2]


def test_a_worker_that_crashes_or_runs_out_of_memory_is_replaced_and_nothing_is_lost(daemon):
    with daemon.monitor.busy():
        daemon.send(*slow_record(300_000))
        daemon.send(*records(11))
    first = daemon.wait_until(lambda: daemon.worker)
    resource.prlimit(first, resource.RLIMIT_AS, (1 << 20, 1 << 20))
    second = daemon.wait_until(lambda: (worker := daemon.worker) != first and worker)
    daemon.wait_until(lambda: cpu_seconds(second) > 0.2)
    os.kill(second, signal.SIGSEGV)
    sessions = daemon.settle()["sessions"]
    assert (sessions["verified"], sessions["dropped"]) == (12, 0)
    assert "The worker that runs the verifiers failed" in daemon.journal


def test_models_that_fail_their_self_test_verify_nothing(make_daemon, tmp_path):
    """The bundle is whole, but a model answers otherwise than at the maker's, as on faulty hardware."""
    bundle = bundles.build(tmp_path / "own")
    other = bundles.logistic_model(-bundles.WEIGHTS).SerializeToString()
    (bundle.folder / bundle.manifest.verifiers[0].file).write_bytes(other)
    sealed = bundle.manifest.sealed(
        {name: (bundle.folder / name).read_bytes() for name in bundle.manifest.files}
    )
    (bundle.folder / "manifest.json").write_text(sealed.model_dump_json())
    daemon = make_daemon(bundle=bundle).start()
    daemon.send(*records(1))
    assert daemon.settle()["sessions"]["dropped_by_cause"] == {"self_test_failed": 1}
    assert daemon.causes == ["self_test_failed"]


def test_a_session_that_hangs_the_worker_is_dropped_alone(make_daemon):
    daemon = make_daemon(worker_timeout=1.5).start()
    with daemon.monitor.busy():
        daemon.send(*records(4))
        daemon.send(*slow_record(1e12))
        daemon.send(*records(7))
    sessions = daemon.settle()["sessions"]
    assert (sessions["verified"], sessions["dropped_by_cause"]) == (11, {"worker_failed": 1})
    assert "no answer in 1.5 s" in daemon.journal


def test_a_worker_that_cannot_start_raises_coverage_and_the_backlog_waits_for_it(make_daemon, tmp_path):
    bundle = bundles.build(tmp_path / "own")
    daemon = make_daemon(bundle=bundle).start()
    verifier = bundle.folder / bundle.manifest.verifiers[0].file
    whole = verifier.read_bytes()
    verifier.write_bytes(whole[:-1])
    daemon.send(*records(11))
    daemon.wait_until(lambda: daemon.causes == ["worker_failed"])
    assert "SHA-256 differs" in daemon.journal
    verifier.write_bytes(whole)
    assert daemon.settle()["sessions"]["verified"] == 11


def test_a_client_that_dies_in_a_session_is_counted_and_frees_the_worker(daemon):
    script = (
        "import os, sys; from nightround_client import Monitor\n"
        "session = Monitor(sys.argv[1]).session(); session.record([1, 2, 3, 4], [0, 1])\n"
        "os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", script, daemon.socket], check=False)
    daemon.send(*records(1))
    sessions = daemon.settle()["sessions"]
    assert (sessions["verified"], sessions["dropped_by_cause"]) == (1, {"unfinished": 1})


def test_a_client_that_never_closes_and_then_falls_silent_raises_coverage(make_daemon):
    daemon = make_daemon(never_idle_after=0.4, silent_after=1.5).start()
    with daemon.monitor.session():
        daemon.wait_until(lambda: daemon.causes)
        daemon.ask("acknowledge", reason="the visit is a long one")
        daemon.wait_until(lambda: daemon.causes == ["never_idle"])
    daemon.settle()
    daemon.wait_until(lambda: not daemon.ask("acknowledge", reason="closed")["ok"])
    daemon.wait_until(lambda: daemon.causes == ["silent"])
    assert daemon.status()["level"] == "WATCH"


def test_sessions_that_open_and_never_end_do_not_break_a_silence(make_daemon):
    """Such as one a day, which the nightly power cut ends before `never_idle_after`."""
    daemon, left_open = make_daemon(silent_after=1).start(), []
    daemon.wait_until(lambda: left_open.append(daemon.monitor.session()) or daemon.causes, seconds=10)
    assert daemon.causes == ["silent"]
    for session in left_open:
        session.close()


def test_a_device_whose_sessions_leave_no_quiet_period_raises_coverage(make_daemon):
    daemon = make_daemon(idle_after=60, never_idle_after=0.4).start()
    daemon.wait_until(lambda: daemon.send(*records(1)) or daemon.causes == ["never_idle"])
    assert daemon.status()["sessions"]["verified"] == 0


def test_the_clock_may_jump_years_either_way_under_a_posix_zone(make_daemon, tmp_path, manager):
    def set_clock(years):
        (tmp_path / "next").write_text(str(years * YEAR))
        (tmp_path / "next").replace(tmp_path / "clock")

    set_clock(0)
    env = os.environ | {"TZ": "UTC0", "NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "300000"}
    daemon = make_daemon(prelude=WRONG_CLOCK, env=env).start()
    for years in (20, -30):
        set_clock(years)
        daemon.send(*records(11, seed=abs(years)))
        daemon.settle()
        before = cpu_seconds(daemon.pid)
        while select.select([manager], [], [], 0)[0]:
            manager.recv(64)
        assert [manager.recv(64) for _ in range(3)] == [b"WATCHDOG=1"] * 3
        assert cpu_seconds(daemon.pid) - before < 0.5
        assert daemon.status()["level"] == "OK"
    first, second = sorted(daemon.rows("pools"), key=lambda row: row["first"])
    assert int(first["day"][:4]) - int(second["day"][:4]) in (49, 50, 51)


@pytest.fixture
def manager():
    """Stands in for systemd's end of NOTIFY_SOCKET."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as end:
        end.bind(f"{folder}/notify")
        end.settimeout(PATIENCE)
        yield end


def test_a_second_daemon_is_refused_and_the_first_goes_on(daemon, make_daemon, tmp_path):
    assert "already running" in make_daemon(tmp_path / "second", state=daemon.state).refusal()
    assert "Another daemon is listening" in make_daemon(tmp_path / "third", socket=daemon.socket).refusal()
    assert daemon.settle()["running"]
