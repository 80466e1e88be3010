"""A throwaway Debian with real systemd and no network. Booting it needs root and systemd-nspawn."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.support.daemon import wait_until

# No python3-venv, pip or compiler: the kit must do without them.
PACKAGES = "systemd,systemd-sysv,python3,sudo,busybox"
CGROUPS = Path("/sys/fs/cgroup")


def bootstrap(folder):
    """Fills `folder` with a clean Debian 12, unless an earlier call has."""
    if not (folder / "usr/bin/sudo").exists() or (folder / "debootstrap").exists():
        command = ["debootstrap", "--variant=minbase", f"--include={PACKAGES}", "bookworm", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


class Device:
    def __init__(self, root, clean_debian):
        subprocess.run(["cp", "--archive", clean_debian, root], check=True)
        (root / "etc/hostname").write_text("device\n")
        (root / "etc/hosts").write_text("127.0.0.1 localhost device\n")
        self.root = root
        self._nspawn = None
        # systemd takes over the cgroup that it starts in, so it gets one of its own.
        hierarchies = [CGROUPS, CGROUPS / "systemd", CGROUPS / "unified"]
        name = f"nightround-rehearsal-{os.getpid()}"
        self._cgroups = [each / name for each in hierarchies if (each / "cgroup.procs").exists()]

    def switch_on(self):
        alone = [
            "--register=no",
            "--keep-unit",
            "--private-network",
            "--link-journal=no",
            "--console=passive",
        ]
        self._nspawn = subprocess.Popen(
            ["systemd-nspawn", "--quiet", "--boot", "--machine=device", f"--directory={self.root}", *alone],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,  # a few lines at most
            preexec_fn=self._enter_cgroups,
        )
        wait_until(self._has_booted)

    def switch_off_at_the_wall(self):
        if self._nspawn and self._nspawn.poll() is None:
            os.kill(self._init() or self._nspawn.pid, signal.SIGKILL)
            self._nspawn.communicate()
        for cgroup in self._cgroups:
            for folder, _, _ in os.walk(cgroup, topdown=False):
                Path(folder).rmdir()

    def start(self, command, user="root"):
        enter = ["nsenter", f"--target={self._init()}", "--all", "runuser", f"--user={user}", "--"]
        return subprocess.Popen(
            [*enter, "sh", "-c", command],
            env={"PATH": "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, command, user="root", status=0):
        """Returns what the command printed. A `status` of None accepts any."""
        with self.start(command, user) as process:
            output = process.stdout.read()
        assert status in (None, process.returncode), f"`{command}` exited {process.returncode}:\n{output}"
        return output.rstrip()

    def _enter_cgroups(self):
        for cgroup in self._cgroups:
            cgroup.mkdir(exist_ok=True)
            (cgroup / "cgroup.procs").write_text(str(os.getpid()))

    def _init(self):
        """The device's process 1, by its number out here. None until it is systemd, inside the root."""
        for child in Path(f"/proc/{self._nspawn.pid}/task/{self._nspawn.pid}/children").read_text().split():
            with suppress(OSError):  # nspawn's other children come and go
                if Path(f"/proc/{child}/comm").read_text() == "systemd\n":
                    return int(child)
        return None

    def _has_booted(self):
        assert self._nspawn.poll() is None, self._nspawn.stderr.read().decode()
        return self._init() and self.run("systemctl is-system-running", status=None) in (
            "running",
            "degraded",
        )
