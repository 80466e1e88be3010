"""Faults of the disk and of the database, met by the running daemon."""

import resource
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from subprocess import PIPE

import pytest

from nightround.audit import examine
from nightround.report.code import decode
from tests.support import bundles
from tests.support.traps import faulty_records, records

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 1 MB at `state`, seen only by a process that holds it and by those who join that."""
    (state := tmp_path / "state").mkdir()
    script = 'mount -t tmpfs -o size=1m,mode=755 disk "$0" && echo mounted && cat'
    try:
        holder = subprocess.Popen([*OWN_MOUNTS, "sh", "-c", script, state], stdin=PIPE, stdout=PIPE)
    except FileNotFoundError:
        pytest.skip("unshare is not installed")
    with holder:
        if not holder.stdout.readline():
            pytest.skip("this account may not make a mount namespace")
        join = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        yield join, Path(f"/proc/{holder.pid}/root{state}")


def test_a_full_disk_is_shown_and_loses_nothing(make_daemon, small_disk):
    join, seen_from_outside = small_disk
    daemon = make_daemon(prefix=join).start()
    inside, daemon.state = daemon.state, seen_from_outside
    daemon.send(*records(11))
    assert daemon.settle()["level"] == "OK"

    with pytest.raises(OSError, match="No space"):
        (daemon.state / "filler").write_bytes(bytes(2 << 20))
    daemon.send(*records(22, seed=1))
    daemon.wait_until(lambda: daemon.status()["level"] == "WATCH")
    (daemon.state / "filler").unlink()
    status = daemon.settle(received=33)
    assert (status["sessions"]["verified"], daemon.causes) == (33, ["cannot_save"])
    assert daemon.stop() == 0

    daemon.state = inside
    subprocess.run([*join, "mount", "-o", "remount,ro", inside], check=True)
    assert "Read-only file system" in daemon.refusal()
    subprocess.run([*join, "cp", inside / "nightround.db", daemon.folder / "copy.db"], check=True)
    (daemon.folder / "copy.db").rename(inside / "nightround.db")
    assert len(daemon.pools()) == 3


def test_a_full_disk_and_a_power_cut_lose_no_alarm_and_hide_no_session(make_daemon, small_disk):
    join, seen_from_outside = small_disk
    daemon = make_daemon(prefix=join).start()
    inside, daemon.state = daemon.state, seen_from_outside
    daemon.send(*records(22))
    assert daemon.settle()["level"] == "OK"
    with pytest.raises(OSError, match="No space"):
        (daemon.state / "filler").write_bytes(bytes(2 << 20))
    daemon.send(*faulty_records(66))
    assert daemon.settle(received=88)["level"] == "ALERT"
    daemon.kill()

    (daemon.state / "filler").unlink()
    daemon.state = inside
    daemon.start().state = seen_from_outside
    status = daemon.status()
    assert (status["level"], daemon.causes) == ("ALERT", ["history_lost"])
    assert (status["sessions"]["verified"], status["sessions"]["dropped"]) == (22, 66)


def test_while_the_database_takes_no_writes_outcomes_are_not_acknowledged(daemon):
    _, outputs = records(11)
    batch = {"certified": outputs, "observed": [0, 1] * 5 + [0]}
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (8192, -1))  # room for the summary alone
    reply = daemon.ask("outcomes", **batch)
    assert not reply["ok"]
    assert "send them again" in reply["message"]
    assert (daemon.status()["level"], daemon.causes) == ("WATCH", ["cannot_save"])
    assert not daemon.ask("outcomes", **batch)["ok"]

    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (-1, -1))
    assert daemon.ask("outcomes", **batch)["ok"]
    assert daemon.snapshot().outcomes[0].cohorts[0].sessions == 11


def test_a_corrupt_database_is_set_aside_and_reported(daemon):
    serial = decode(daemon.status()["code"]).reading.serial
    daemon.kill()
    database = daemon.state / "nightround.db"
    database.write_bytes(damaged := database.read_bytes()[:5000])
    status = daemon.start().status()
    assert (daemon.state / "nightround.db.damaged-1").read_bytes() == damaged
    assert (status["level"], daemon.causes) == ("WATCH", ["history_lost"])
    assert "nightround.db.damaged-1" in " ".join(daemon.alerts)
    assert decode(status["code"]).reading.serial > serial + 1
    assert [file.name for file in examine(daemon.state) if file.problems] == ["nightround.db.damaged-1"]


def test_a_database_from_a_newer_release_is_refused_untouched(daemon):
    daemon.kill()
    with closing(sqlite3.connect(daemon.state / "nightround.db")) as db:
        db.execute("PRAGMA user_version = 99")
    files = {file: file.read_bytes() for file in daemon.state.iterdir()}
    assert "newer release" in daemon.refusal()
    assert {file: file.read_bytes() for file in daemon.state.iterdir()} == files


def test_a_new_bundle_starts_a_new_series_and_keeps_the_history(daemon, ward, tmp_path):
    daemon.send(*records(25))
    daemon.settle()
    daemon.stop()
    pools, newer = daemon.rows("pools"), bundles.build(tmp_path / "newer", seed=2)
    daemon.bundle = newer.folder
    status = daemon.start().status()
    assert (status["tag"], status["level"], status["sessions"]["received"]) == (
        newer.manifest.tag,
        "UNKNOWN",
        0,
    )
    assert daemon.rows("pools") == pools
    assert len(daemon.rows("series")) == 2
    assert f"The bundle is now ward {newer.manifest.tag}" in daemon.alerts[-1]

    daemon.kill()
    daemon.bundle = ward.folder
    assert daemon.start().status()["sessions"]["verified"] == 25
