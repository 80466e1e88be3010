"""Runs the real daemon in a folder that is removed afterwards."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from nightround.errors import NightroundError
from nightround.report.published import View

PATIENCE = 90.0  # seconds
SETTINGS = {"device": 1042, "state": "state", "socket": "app.sock", "idle_after": 0.1, "public_data": True}


@dataclass(frozen=True)
class DemoDevice:
    folder: Path
    daemon: subprocess.Popen[bytes]

    @property
    def socket(self) -> Path:
        return self.folder / "app.sock"

    @property
    def alerts(self) -> list[str]:
        return (self.folder / "state" / "alerts.log").read_text(encoding="utf-8").splitlines()

    def view_after(self, sessions: int) -> View:
        """Waits until the daemon has dealt with that many."""
        deadline = time.monotonic() + PATIENCE
        while self.daemon.poll() is None and time.monotonic() < deadline:
            view = View.of(self.folder / "state")
            counts = view.summary and view.summary.sessions
            if view.running and counts and counts.verified + counts.dropped >= sessions:
                return view
            time.sleep(0.05)
        said = (self.folder / "journal.txt").read_text(encoding="utf-8")
        raise NightroundError(f"The demo's daemon stopped answering. It said:\n{said}")


@contextmanager
def running_device(bundle: Path) -> Iterator[DemoDevice]:
    with tempfile.TemporaryDirectory(prefix="nightround-") as name:
        folder = Path(name)
        settings = folder / "nightround.toml"
        settings.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in SETTINGS.items()))
        command = [sys.executable, "-m", "nightround", "run", f"--settings={settings}", f"--bundle={bundle}"]
        with (
            (folder / "journal.txt").open("wb") as journal,
            subprocess.Popen(command, cwd=folder, stdout=journal, stderr=journal) as daemon,
        ):
            try:
                yield DemoDevice(folder, daemon)
            finally:
                daemon.terminate()
