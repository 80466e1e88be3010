"""Where Nightround lives on a device, and the system's own tools for putting it there."""

import shutil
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
STATE = Path("/var/lib/nightround")
UNDO = Path("/var/lib/nightround-undo")
SOCKETS = Path("/run/nightround")

USER = "nightround"
APPLICATION_GROUP = "nightround-app"
OPERATOR_GROUP = "nightround-operator"

SERVICE = "nightround.service"
UNITS = ("nightround.socket", "nightround-operator.socket", SERVICE)
SYSTEM_FILES = {unit: Path("/etc/systemd/system") / unit for unit in UNITS} | {
    "sysusers.conf": Path("/etc/sysusers.d/nightround.conf"),
    "tmpfiles.conf": Path("/etc/tmpfiles.d/nightround.conf"),
    "sleep.conf": Path("/etc/systemd/sleep.conf.d/nightround.conf"),
}


def run(*command: str | Path) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        last_words = "\n".join(result.stdout.splitlines()[-8:])
        raise InstallerError(f"`{' '.join(map(str, command))}` failed:\n{last_words}")
    return result.stdout


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def is_running() -> bool:
    return succeeds("systemctl", "is-active", SERVICE)


def stop() -> None:
    """The sockets too, or the next session would start the service again."""
    if present := [unit for unit in UNITS if SYSTEM_FILES[unit].exists()]:
        run("systemctl", "stop", *present)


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


def link(path: Path, target: Path) -> None:
    """In one step, so that a power cut leaves the old link or the new."""
    draft = path.with_name(f".{path.name}.new")
    draft.parent.mkdir(parents=True, exist_ok=True)
    remove(draft)
    draft.symlink_to(target)
    draft.replace(path)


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
        run("find", folder, "-type", "f", "-exec", "shred", "--iterations=0", "--zero", "{}", "+")
        for entry in folder.iterdir():
            remove(entry)
