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
from nightround.service.host.memory import swaps_to_disk

ROOT = Path("/")
MEGABYTE = 10**6
DISK_NEEDED = 5 * MEGABYTE  # for the database's journal, the summary and the log
DISK_ADVISED = 100 * MEGABYTE  # ten years of history, and the copy that an upgrade makes
WAYS_TO_HIBERNATE = {  # systemd's unit for each, and its name in sleep.conf
    "hibernate": "Hibernation",
    "hybrid-sleep": "HybridSleep",
    "suspend-then-hibernate": "SuspendThenHibernate",
}
FIRST_SYSTEMD_WITH_ALLOW = 240  # earlier ones ignore AllowHibernation=, though `cat-config` shows it
RESTART_SOCKETS = "sudo systemctl stop 'nightround*.socket'\nsudo systemctl start nightround"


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
        return Finding("swap", Verdict.OK, "None goes to a disk.")
    if locked:
        return Finding("swap", Verdict.OK, "In use, but never for the daemon's memory.")
    mend = "Have the daemon lock its memory, or take swap out of /etc/fstab and type:\nsudo swapoff -a"
    return Finding("swap", Verdict.FAILED, "In use, and the daemon's memory is not locked.", mend)


def check_hibernation(root: Path = ROOT) -> Finding:
    if "disk" not in _read(root / "sys/power/state").split():
        return Finding("hibernation", Verdict.OK, "This kernel cannot hibernate.")
    if not (units := _ways_to_hibernate(root)):
        return Finding("hibernation", Verdict.OK, "Turned off.")
    mend = "Turn it off:" + "".join(f"\nsudo systemctl mask systemd-{unit}" for unit in units)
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
    return swaps_to_disk(root / "proc/swaps", root / "sys/block")


def _ways_to_hibernate(root: Path) -> list[str]:
    """The units that could write memory to disk: those neither masked nor disallowed in sleep.conf."""
    merged = _systemd_analyze(f"--root={root}", "cat-config", "systemd/sleep.conf")
    allowed = dict(re.findall(r"^\s*Allow(\w+)\s*=\s*(\S*)", merged, re.MULTILINE))  # the last one wins
    version = re.match(r"systemd (\d+)", _systemd_analyze("--version"))
    if not version or int(version[1]) < FIRST_SYSTEMD_WITH_ALLOW:
        allowed = {}
    units = [
        unit
        for unit, key in WAYS_TO_HIBERNATE.items()
        if allowed.get(key, allowed.get("Hibernation", "")).lower() not in ("no", "false", "off", "0")
    ]
    if re.search(r"^\s*SuspendState\s*=.*\bdisk\b", merged, re.MULTILINE):
        units.append("suspend")
    folder = root / "etc/systemd/system"
    return [unit for unit in units if (folder / f"systemd-{unit}.service").resolve() != Path(os.devnull)]


def _systemd_analyze(*arguments: str) -> str:
    if not (program := shutil.which("systemd-analyze")):
        return ""
    return subprocess.run([program, *arguments], capture_output=True, text=True, errors="replace").stdout


def _read(path: Path) -> str:
    return path.read_text() if path.exists() else ""
