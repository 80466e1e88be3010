"""Checks of the device itself: sockets, swap, hibernation and disk."""

import grp
import os
import pwd
import re
import shutil
import stat
import subprocess
from pathlib import Path

from nightround.doctor.finding import Finding, Verdict

ROOT = Path("/")
MEGABYTE = 10**6
DISK_NEEDED = 5 * MEGABYTE  # for the database's journal, the summary and the log
DISK_ADVISED = 100 * MEGABYTE  # ten years of history, and the copy that an upgrade makes
WAYS_TO_HIBERNATE = {  # systemd's unit for each, and its name in sleep.conf
    "hibernate": "Hibernation",
    "hybrid-sleep": "HybridSleep",
    "suspend-then-hibernate": "SuspendThenHibernate",
}
RESTART_SOCKETS = (
    "sudo systemctl stop nightround.socket nightround-operator.socket\nsudo systemctl start nightround"
)


def check_socket(check: str, path: Path, group: str | None, *, needs_member: bool) -> Finding:
    if not path.is_socket():
        return Finding(check, Verdict.FAILED, f"{path} is not there.", f"Start it:\n{RESTART_SOCKETS}")
    status = path.stat()
    renew = f"Have it made again:\n{RESTART_SOCKETS}"
    if status.st_mode & stat.S_IWOTH:
        return Finding(check, Verdict.FAILED, "Every user of the device may connect.", renew)
    if group is None:
        return Finding(check, Verdict.OK, "Closed to other users.")
    try:
        wanted = grp.getgrnam(group)
    except KeyError:
        return Finding(check, Verdict.FAILED, f"There is no group {group}.", "Install the kit again.")
    if status.st_gid != wanted.gr_gid or not status.st_mode & stat.S_IWGRP:
        return Finding(check, Verdict.FAILED, f"It is not open to the group {group}.", renew)
    members = {*wanted.gr_mem, *(user.pw_name for user in pwd.getpwall() if user.pw_gid == wanted.gr_gid)}
    if needs_member and not members:
        mend = f"Add the application's account, and restart the device:\nsudo usermod -aG {group} ACCOUNT"
        return Finding(check, Verdict.WARNING, f"Nobody is in {group} yet.", mend)
    return Finding(check, Verdict.OK, f"Open only to {', '.join(sorted({*members, 'root'}))}.")


def check_swap(*, locked: bool, root: Path = ROOT) -> Finding:
    if not _has_swap(root):
        return Finding("swap", Verdict.OK, "There is none.")
    if locked:
        return Finding("swap", Verdict.OK, "In use, but never for the daemon's memory.")
    mend = "Have the daemon lock its memory, or take swap out of /etc/fstab and type:\nsudo swapoff -a"
    return Finding("swap", Verdict.FAILED, "In use, and the daemon's memory is not locked.", mend)


def check_hibernation(root: Path = ROOT) -> Finding:
    if "disk" not in _read(root / "sys/power/state").split():
        return Finding("hibernation", Verdict.OK, "This kernel cannot hibernate.")
    if _systemd_forbids_hibernation(root):
        return Finding("hibernation", Verdict.OK, "Turned off.")
    mend = "Turn it off:" + "".join(f"\nsudo systemctl mask systemd-{unit}" for unit in WAYS_TO_HIBERNATE)
    if _has_swap(root):
        return Finding("hibernation", Verdict.FAILED, "Allowed. It would write patients' data to disk.", mend)
    return Finding("hibernation", Verdict.WARNING, "Allowed, should swap ever be added.", mend)


def check_disk(state: Path) -> Finding:
    folder = next(path for path in (state, *state.parents) if path.exists())
    if os.statvfs(folder).f_flag & os.ST_RDONLY:
        mend = "The disk may be failing. Restart the device, and tell the maker if this stays."
        return Finding("disk space", Verdict.FAILED, f"{folder} is read-only.", mend)
    free = shutil.disk_usage(folder).free
    detail = f"{free // MEGABYTE:,} MB free."
    if free >= DISK_ADVISED:
        return Finding("disk space", Verdict.OK, detail)
    mend = (
        f"Free {DISK_ADVISED // MEGABYTE} MB on the disk that holds {state}. Delete nothing in that folder."
    )
    return Finding("disk space", Verdict.WARNING if free >= DISK_NEEDED else Verdict.FAILED, detail, mend)


def _has_swap(root: Path) -> bool:
    return len(_read(root / "proc/swaps").splitlines()) > 1  # the first line is a header


def _systemd_forbids_hibernation(root: Path) -> bool:
    """Each of its three ways to hibernate must be masked, or disallowed in sleep.conf."""
    if not shutil.which("systemd-analyze"):
        return False
    command = ["systemd-analyze", f"--root={root}", "cat-config", "systemd/sleep.conf"]
    merged = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
    allowed = dict(re.findall(r"^\s*Allow(\w+)\s*=\s*(\S*)", merged, re.MULTILINE))  # the last one wins
    return all(
        (root / f"etc/systemd/system/systemd-{unit}.service").resolve() == Path(os.devnull)
        or allowed.get(key, allowed.get("Hibernation", "")).lower() in ("no", "false", "off", "0")
        for unit, key in WAYS_TO_HIBERNATE.items()
    )


def _read(path: Path) -> str:
    return path.read_text() if path.exists() else ""
