"""Runs the real daemon as a process of its own, and talks to it as its users do.

with Daemon(bundle.folder, tmp_path) as daemon:
    daemon.send(x, certified_output(x))
    assert daemon.settle()["level"] == "OK"
"""

import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from nightround.engine.snapshot import Snapshot
from nightround.report.lease import Liveness, liveness
from nightround.report.published import View, read_published
from nightround.store import rows
from nightround.store.database import DATABASE_FILE
from nightround_client import Monitor, protocol
from nightround_client.operator_socket import ask

PATIENCE = 120  # seconds; only a failing test waits this long
SENT_BETWEEN_PAUSES = 100  # older kernels queue only 128 connections
TEST_SETTINGS = {"device": 1042, "idle_after": 0.05, "public_data": True, "worker_nice": 0}


def wait_until(condition, seconds=PATIENCE):
    """Returns the condition's first true value."""
    deadline, pause = time.monotonic() + seconds, 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s in vain")
        time.sleep(pause := min(pause * 1.5, 0.1))
    return value


def children(pid):
    with suppress(OSError):
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


def process_status(pid):
    """/proc/PID/status by name, such as "State" or "VmRSS". Empty once the process is gone."""
    with suppress(OSError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return {line.partition(":")[0]: line.partition(":")[2].strip() for line in lines}
    return {}


def megabytes(pid, field="VmRSS"):
    return int(process_status(pid).get(field, "0 kB").split()[0]) * 1024 / 1e6


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


class Daemon:
    """Its files are under `folder`: `state`, and its output in `journal.txt`. It can be started many times.

    `settings` go into its TOML file. `env` replaces its environment. `prefix` is a command to run it under,
    such as strace. `prelude` is Python that runs in the daemon's process first.
    """

    def __init__(self, bundle, folder, *, env=None, prefix=(), prelude="", **settings):
        self.bundle, self.folder = Path(bundle), Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.state = self.folder / "state"
        self.socket = Path(tempfile.mkdtemp(prefix="nr-")) / "app.sock"  # a socket's path must be short
        self.monitor = Monitor(self.socket)
        self.settings = TEST_SETTINGS | settings
        self.env, self.prefix, self.prelude = env, list(prefix), prelude
        self.process = None
        self._journal = self.folder / "journal.txt"
        self._journal.touch()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.kill()
        shutil.rmtree(self.socket.parent, ignore_errors=True)

    # The process

    def launch(self):
        """Returns at once, unlike `start`."""
        paths = {"bundle": self.bundle, "state": self.state, "socket": self.socket}
        lines = [
            f"{key} = {json.dumps(value, default=str)}\n" for key, value in (paths | self.settings).items()
        ]
        (file := self.folder / "nightround.toml").write_text("".join(lines))
        program = (
            ["-c", f"{self.prelude}\nimport nightround.__main__"] if self.prelude else ["-m", "nightround"]
        )
        with self._journal.open("ab") as journal:
            self.process = subprocess.Popen(
                [*self.prefix, sys.executable, *program, "run", "--settings", file],
                stdin=subprocess.DEVNULL,
                stdout=journal,
                stderr=journal,
                env=self.env,
                cwd=self.folder,
            )
        return self

    def start(self):
        starts = self.journal.count("Watching model")
        self.launch()
        self.wait_until(lambda: self.journal.count("Watching model") > starts)
        return self

    def refusal(self):
        """Starts a daemon that must fail, and returns what it said."""
        before = len(self.journal)
        assert self.launch().process.wait(PATIENCE) == 1, self.journal
        return self.journal[before:]

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.signal(signal.SIGTERM)
        return self.process.wait(PATIENCE)

    def kill(self):
        """The nearest thing to a power cut."""
        if self.process and self.process.poll() is None:
            with suppress(ProcessLookupError):
                self.signal(signal.SIGKILL)
            self.process.wait(PATIENCE)

    def signal(self, number):
        os.kill(self.pid, number)

    @property
    def pid(self):
        """The daemon's own, also under a prefix that stays as its parent."""
        pid = self.process.pid
        while self.prefix and not _runs_python(pid) and (below := children(pid)):
            pid = below[0]
        return pid

    @property
    def worker(self):
        """Its process number, or None."""
        return next(iter(children(self.pid)), None)

    def wait_until(self, condition, seconds=PATIENCE):
        def holds():
            ended = self.process.poll() is not None
            value = condition()
            assert value or not ended, f"the daemon ended:\n{self.journal}"
            return value

        return wait_until(holds, seconds)

    # The application's side

    def send(self, inputs, outputs, groups=None, subjects=None):
        """A session of one record for each row. Returns once the daemon has read them all."""
        for number, record in enumerate(zip(inputs, outputs, strict=True), 1):
            group, subject = (None if each is None else each[number - 1] for each in (groups, subjects))
            with self.monitor.session(group, subject=subject) as session:
                session.record(*record)
            if number % SENT_BETWEEN_PAUSES == 0:
                self.catch_up()
        self.catch_up()

    def connect(self):
        """A bare connection to the application's socket."""
        connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        connection.connect(str(self.socket))
        connection.settimeout(PATIENCE)
        return connection

    def catch_up(self):
        """Waits until the daemon has read all that was sent: it reads in order, and hangs up when done."""
        with self.connect() as connection:
            connection.send(protocol.encode_busy())
            connection.shutdown(socket.SHUT_WR)
            assert connection.recv(1) == b""

    # The operator's side

    def ask(self, command, **fields):
        return ask(self.socket, {"command": command, **fields}, PATIENCE)

    def cli(self, command, *arguments, stdin=""):
        """Runs `nightround COMMAND --state STATE ...` as a process."""
        line = [sys.executable, "-m", "nightround", command, "--state", self.state, *map(str, arguments)]
        return subprocess.run(
            line, input=stdin, capture_output=True, text=True, env=self.env, timeout=PATIENCE
        )

    def status(self):
        """What `status --json` prints, without the cost of a process."""
        return json.loads(json.dumps(View.of(self.state).as_json()))

    @property
    def causes(self):
        """Why `coverage` is raised: one cause, or none."""
        return [alarm["cause"] for alarm in self.status()["alarm_details"] if alarm["name"] == "coverage"]

    def settle(self, received=None):
        """Waits until nothing is waiting, and returns the status.

        Without `received`, the total to wait for, it sends an empty test session and waits for that to show.
        """
        tests = self.published.tests
        if received is None:
            self.monitor.session(test=True).close()

        def settled():
            published = self.published
            sessions = published.summary.sessions
            arrived = published.tests != tests if received is None else sessions.received >= received
            return arrived and not sessions.waiting and liveness(self.state) is Liveness.RUNNING

        self.wait_until(settled)
        return self.status()

    # The files

    @property
    def published(self):
        return read_published(self.state)

    @property
    def journal(self):
        return self._journal.read_text(errors="replace")

    @property
    def alerts(self):
        log = self.state / "alerts.log"
        return log.read_text().splitlines() if log.exists() else []

    def rows(self, table):
        with closing(sqlite3.connect(self.state / DATABASE_FILE, timeout=PATIENCE)) as db:
            db.row_factory = sqlite3.Row
            return [dict(row) for row in db.execute(f"SELECT * FROM {table}")]

    def pools(self, cohort=0):
        """The sealed pools, in order."""
        stored = [row for row in self.rows("pools") if row["cohort"] == cohort]
        return [rows.read_pool(row) for row in sorted(stored, key=lambda row: (row["series"], row["first"]))]

    def snapshot(self):
        """The stored state of the engine, for the newest bundle."""
        return rows.read_record(Snapshot, self.rows("series")[-1], "snapshot")


def _runs_python(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes().startswith(os.fsencode(sys.executable) + b"\0")
    return False
