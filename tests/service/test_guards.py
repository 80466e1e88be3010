"""Who may read and connect, and what keeps memory off the disk."""

import grp
import os
import socket
import stat
from contextlib import closing
from pathlib import Path

import pytest

from nightround.service.host import memory
from tests.support.daemon import megabytes, process_status, wait_until
from tests.support.traps import records, slow_record

NOBODY = 65534
HEADER = "Filename Type Size Used Priority\n"
LAPTOP = """
import ctypes, pathlib, resource
from nightround.service.host import memory
memory.SWAPS, memory.CGROUP_ROOT = pathlib.Path("swaps"), pathlib.Path("no-cgroups")
resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))
ctypes.CDLL(None).capset((ctypes.c_int * 2)(0x20080522, 0), (ctypes.c_int * 6)())
"""
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def test_where_memory_could_be_swapped_it_runs_on_public_data_only(make_daemon, tmp_path):
    (tmp_path / "swaps").write_text(HEADER + "/swapfile file 2097148 0 -2\n")
    refusal = make_daemon(prelude=LAPTOP, public_data=False).refusal()
    assert "swapoff" in refusal
    assert "LimitMEMLOCK" in refusal
    assert not (tmp_path / "state").exists()

    laptop = make_daemon(prelude=LAPTOP).start()
    laptop.send(*records(11))
    assert (laptop.settle()["level"], laptop.published.memory_locked) == ("OK", False)


def test_swap_that_is_turned_on_later_stops_the_daemon(make_daemon, tmp_path):
    (tmp_path / "swaps").write_text(HEADER)
    daemon = make_daemon(prelude=LAPTOP, public_data=False, never_idle_after=0.2).start()
    (tmp_path / "swaps").write_text(HEADER + "/swapfile file 2097148 0 -2\n")
    assert daemon.process.wait() == 1
    assert "could be swapped" in daemon.journal


@pytest.mark.parametrize(("limit", "can_swap"), [("0", False), ("max", True), ("4096", True)])
def test_a_cgroup_above_the_daemon_may_rule_swap_out(tmp_path, monkeypatch, limit, can_swap):
    files = {"swaps": HEADER + "/dev/sda2 partition 1 0 -2\n", "own": "0::/a/b\n", "a/memory.swap.max": limit}
    (tmp_path / "a").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    for name, path in {"SWAPS": "swaps", "OWN_CGROUPS": "own", "CGROUP_ROOT": ""}.items():
        monkeypatch.setattr(memory, name, tmp_path / path)
    assert memory.can_swap() == can_swap


def test_both_processes_are_guarded_and_the_worker_dies_with_the_daemon(make_daemon):
    # Under another group, /proc shows a process as root's only if it is not dumpable.
    daemon = make_daemon(prelude="import os; os.geteuid() or os.setgid(1)", worker_nice=3).start()
    daemon.send(*slow_record(1e12))
    worker = daemon.wait_until(lambda: daemon.worker)
    for pid in (daemon.pid, worker):
        daemon.wait_until(lambda pid=pid: Path(f"/proc/{pid}/environ").stat().st_gid == 0)
        assert Path(f"/proc/{pid}/limits").read_text().partition("core file size")[2].split()[:2] == [
            "0",
            "0",
        ]
        if daemon.published.memory_locked:
            daemon.wait_until(lambda pid=pid: megabytes(pid, "VmLck") > megabytes(pid))
    assert Path(f"/proc/{worker}/oom_score_adj").read_text() == "1000\n"
    assert os.getpriority(os.PRIO_PROCESS, worker) >= 3

    modes = {
        file.name: mode(file) for file in daemon.state.iterdir() if file.suffix not in (".new", ".db-journal")
    }
    private, public = ("nightround.db", "daemon.lock", "reserve"), ("summary.json", "lease")
    assert modes == dict.fromkeys(private, 0o600) | dict.fromkeys(public, 0o644)
    assert mode(daemon.socket) == mode(f"{daemon.socket}.operator") == 0o600

    with daemon.monitor.busy():  # so that the worker is stopped, and cannot notice by itself
        daemon.catch_up()
        daemon.kill()
    wait_until(lambda: process_status(worker).get("State", "Z").startswith("Z"))


@as_root
def test_each_socket_admits_its_own_group_alone(make_daemon):
    application, operator, other = [
        group for group in grp.getgrall() if group.gr_gid not in (0, *os.getgroups())
    ][:3]
    daemon = make_daemon(application_group=application.gr_name, operator_group=operator.gr_name).start()
    daemon.socket.parent.chmod(0o755)

    def admits(group, suffix, kind):
        os.setegid(group.gr_gid)
        os.seteuid(NOBODY)
        try:
            with closing(socket.socket(socket.AF_UNIX, kind)) as connection:
                return connection.connect_ex(f"{daemon.socket}{suffix}") == 0
        finally:
            os.seteuid(0)
            os.setegid(0)

    groups = (application, operator, other)
    assert [admits(group, "", socket.SOCK_SEQPACKET) for group in groups] == [True, False, False]
    assert [admits(group, ".operator", socket.SOCK_STREAM) for group in groups] == [False, True, False]
    assert [admits(group, ".outcomes", socket.SOCK_STREAM) for group in groups] == [True, False, False]


def test_the_socket_for_outcomes_takes_no_acknowledgement(make_daemon):
    daemon = make_daemon().start()

    def reply(suffix):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(f"{daemon.socket}{suffix}")
            connection.sendall(b'{"version": 1, "command": "acknowledge", "reason": "mended"}\n')
            return connection.recv(4096).decode()

    assert "Only an operator" in reply(".outcomes")
    assert "nothing to acknowledge" in reply(".operator")


def test_a_failure_in_the_daemon_is_reported_without_its_text(make_daemon):
    prelude = "from nightround.service.ingest.backlog import Backlog; Backlog.add = lambda _, s: int(s.group)"
    daemon = make_daemon(prelude=prelude).start()
    with daemon.monitor.session("SECRET") as session:
        session.record(*(each[0] for each in records(1)))
    assert daemon.process.wait() == 1
    assert "ValueError" in daemon.journal
    assert "SECRET" not in daemon.journal


def test_it_runs_on_a_python_without_hashes_of_its_own(make_daemon):
    absent = ["_md5", "_sha1", "_sha2", "_sha256", "_sha512", "_sha3"]
    daemon = make_daemon(prelude=f"import sys; sys.modules |= dict.fromkeys({absent})").start()
    daemon.send(*records(11))
    assert daemon.settle()["sessions"]["verified"] == 11
