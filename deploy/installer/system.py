"""Where Nightround lives on a device, and the system's tools for putting it there, GNU's or BusyBox's."""

import fcntl
import os
import shutil
import signal
import subprocess
import tomllib
from pathlib import Path
from typing import Any

from . import InstallerError

HOME = Path("/opt/nightround")
RELEASES = HOME / "releases"
CURRENT = HOME / "current"
COMMAND = Path("/usr/local/bin/nightround")
SETTINGS = Path("/etc/nightround/nightround.toml")
PINNED_KEY = SETTINGS.with_name("maker.pem")
INSTALLED_LABEL = SETTINGS.with_name("kit.json")
LOG = Path("/var/log/nightround-installs.log")
STATE = Path("/var/lib/nightround")
UNDO = Path("/var/lib/nightround-undo")
SOCKETS = Path("/run/nightround")
SYSTEMD = Path("/run/systemd/system")

USER = "nightround"
APPLICATION_GROUP = "nightround-app"
OPERATOR_GROUP = "nightround-operator"

SERVICE = "nightround.service"
UNITS = ("nightround.socket", "nightround-operator.socket", "nightround-outcomes.socket", SERVICE)
SYSTEM_FILES = {unit: Path("/etc/systemd/system") / unit for unit in UNITS} | {
    "bundle.conf": Path("/etc/systemd/system/nightround.service.d/bundle.conf"),
    "sysusers.conf": Path("/etc/sysusers.d/nightround.conf"),
    "tmpfiles.conf": Path("/etc/tmpfiles.d/nightround.conf"),
    "sleep.conf": Path("/etc/systemd/sleep.conf.d/nightround.conf"),
}


def take_charge() -> None:
    """Comes before the first change to the device."""
    if os.geteuid():
        raise InstallerError("This needs an administrator's rights. Put sudo in front of the command.")
    if not SYSTEMD.is_dir():
        raise InstallerError("This device was not started by systemd, which the kit needs. Tell the maker.")
    try:
        fcntl.flock(os.open(SYSTEMD, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)  # held until we exit
    except BlockingIOError:
        raise InstallerError("Another installer is running. Wait for it to end.") from None
    os.umask(0o022)
    os.environ["PATH"] += ":/usr/sbin:/sbin"  # a plain `su` leaves them out
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that an upgrade is undone, as after Ctrl-C
        signal.signal(number, signal.default_int_handler)


def run(*command: str | Path, niceness: int = 0) -> str:
    result = subprocess.run(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: os.nice(niceness),
    )
    if result.returncode:
        last_words = "\n".join(result.stdout.splitlines()[-8:])
        raise InstallerError(f"`{' '.join(map(str, command))}` failed:\n{last_words}")
    return result.stdout


def succeeds(*command: str | Path) -> bool:
    found = shutil.which(command[0])
    return bool(found) and subprocess.run(command, capture_output=True).returncode == 0


def systemd_version() -> int:
    return int(run("systemctl", "--version").split()[1])


def is_running() -> bool:
    return succeeds("systemctl", "is-active", SERVICE)


def stop() -> None:
    """The sockets too, or the next session would start the service again."""
    if units := _present_units():
        run("systemctl", "stop", *units)


def disable() -> None:
    succeeds("systemctl", "disable", *_present_units())


def _present_units() -> list[str]:
    return [unit for unit in UNITS if SYSTEM_FILES[unit].exists()]


def start() -> None:
    """Returns once the daemon says that it is ready."""
    run("systemctl", "daemon-reload")
    succeeds("systemctl", "reset-failed", *UNITS)  # earlier failures count towards the limit on starts
    run("systemctl", "enable", SERVICE)
    run("systemctl", "start", SERVICE)


def read_settings() -> dict[str, Any]:
    try:
        return tomllib.loads(SETTINGS.read_text(encoding="utf-8-sig")) if SETTINGS.exists() else {}
    except ValueError as error:
        raise InstallerError(f"{SETTINGS} cannot be read: {error}. Correct it, and try again.") from None


def state_folder() -> Path:
    return (SETTINGS.parent / str(read_settings().get("state", STATE))).resolve()


def write(path: Path, content: bytes) -> None:
    """In one step, so that a power cut leaves the old file or the new."""
    with (draft := _draft_of(path)).open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file)
    draft.replace(path)


def link(path: Path, target: Path) -> None:
    (draft := _draft_of(path)).symlink_to(target)
    draft.replace(path)


def _draft_of(path: Path) -> Path:
    draft = path.with_name(f".{path.name}.new")
    draft.parent.mkdir(parents=True, exist_ok=True)
    remove(draft)
    return draft


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def erase_contents(folder: Path) -> None:
    """Overwrite before deleting, since two versions of the history tell more than one does.

    The folder itself stays: it may be a mount point.
    """
    if folder.exists():
        run("find", folder, "-type", "f", "-exec", "shred", "-n", "0", "-z", "{}", "+")
        for entry in folder.iterdir():
            remove(entry)
