"""Installs or upgrades: check, unpack, stop, save, switch, start, examine, and go back if need be."""

import os
import platform
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from . import InstallerError, release, system
from .kit import Kit, Label, fingerprint
from .undo import Undo

UNPACKED_SIZE = 5  # times the kit's, with room to spare
FIRST_SETTINGS = """\
# Nightround's settings. An upgrade keeps them. After a change: sudo systemctl restart nightround
device = {device}
bundle = "{system.CURRENT}/bundle"
state = "{system.STATE}"
socket = "{system.SOCKETS}/app.sock"
application_group = "{system.APPLICATION_GROUP}"
operator_group = "{system.OPERATOR_GROUP}"
# These are patients: refuse to start where memory could be swapped to disk.
public_data = false
"""


def install(kit: Kit, device: int | None) -> None:
    label = kit.label
    _say(f"Nightround {label.version} for model {label.model}.")
    _say(f"The kit is whole. Its fingerprint is {fingerprint(kit.folder)}.")
    device = device_number(device, system.read_settings().get("device"), label)
    _check_device(kit)
    is_new = not system.CURRENT.exists()
    undo = Undo(system.UNDO, system.state_folder(), [system.CURRENT, *system.SYSTEM_FILES.values()])
    # After a power cut in mid-upgrade, the copy made then is the way back, unless what is there runs.
    if undo.is_half_restored or (undo.is_saved and not system.succeeds("systemctl", "start", system.SERVICE)):
        _say("An earlier upgrade was interrupted. Going back to before it.")
        _go_back(undo)
    try:
        _say("Unpacking. This takes about a minute.")
        unpacked = release.unpack(kit)
        if is_new:
            _bring_up(unpacked, label, device)
        else:
            _upgrade(undo, unpacked, label, device)
    finally:
        if not undo.is_saved:
            release.remove_all_but_current()
    _say(f"\nNightround is installed on device {device}.")
    if is_new:
        _say("Now restart the device, so that the application may reach the monitor.")


def device_number(given: int | None, stored: int | None, label: Label) -> int:
    number = stored if given is None else given
    if number is None:
        raise InstallerError(
            "Give the maker's number for this device, as in: sudo sh install.sh --device 1042"
        )
    if stored not in (None, number):
        raise InstallerError(
            f"This device is number {stored}, not {given}. Leave out --device, or if {stored} is wrong, "
            f"correct it in {system.SETTINGS}."
        )
    if not (isinstance(number, int) and 1 <= number <= label.highest_device):
        raise InstallerError(
            f"A device number lies between 1 and {label.highest_device}. Ask the maker for it."
        )
    return number


def _check_device(kit: Kit) -> None:
    machine, python = platform.machine(), "{}.{}".format(*sys.version_info)
    if (machine, python) != (kit.label.machine, kit.label.python):
        raise InstallerError(
            f"This kit is for Python {kit.label.python} on {kit.label.machine}. Ask the maker for one made "
            f"with --python {python} --machine {machine}."
        )
    if Path(sys.executable).resolve().parts[1] in ("home", "root", "tmp"):
        raise InstallerError(
            f"The service could not reach {sys.executable}. Use a Python under /usr or /opt."
        )
    needed = UNPACKED_SIZE * sum((kit.folder / name).stat().st_size for name in kit.files)
    disk = next(path for path in (system.HOME, *system.HOME.parents) if path.exists())
    if shutil.disk_usage(disk).free < needed:
        raise InstallerError(
            f"Installing needs {needed // 10**6} MB free in {disk}. Make room, and try again."
        )


def _upgrade(undo: Undo, unpacked: Path, label: Label, device: int) -> None:
    _say("Stopping the running version, and saving a way back.")
    try:
        system.stop()
        undo.save()
    except BaseException:
        undo.discard()
        system.start()
        raise
    try:
        _bring_up(unpacked, label, device)
    except (InstallerError, OSError, KeyboardInterrupt) as failure:
        _say(f"{failure}\nGoing back to the previous version.")
        _go_back(undo)
        now = "is running again" if system.is_running() else "is back, but does not start either"
        raise InstallerError(
            f"The upgrade failed. The previous version {now}, with its history. Tell the maker what is above."
        ) from None
    undo.discard()


def _go_back(undo: Undo) -> None:
    system.stop()
    undo.restore()
    undo.discard()
    try:
        system.start()
    except InstallerError as failure:
        _say(str(failure))


def _bring_up(unpacked: Path, label: Label, device: int) -> None:
    for name, path in system.SYSTEM_FILES.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(unpacked / "systemd" / name, path)
    system.run("systemd-sysusers", system.SYSTEM_FILES["sysusers.conf"])
    system.run("systemd-tmpfiles", "--create", system.SYSTEM_FILES["tmpfiles.conf"])
    _admit(label.applications, system.APPLICATION_GROUP)
    _admit(label.operators, system.OPERATOR_GROUP)
    if not system.SETTINGS.exists():
        system.SETTINGS.parent.mkdir(exist_ok=True)
        system.SETTINGS.write_text(FIRST_SETTINGS.format(device=device, system=system))
    system.link(system.CURRENT, unpacked)
    system.link(system.COMMAND, system.CURRENT / "venv" / "bin" / "nightround")
    os.sync()

    _say("Starting the service, and examining it.\n")
    started = f"--since=@{time.time():.3f}"
    try:
        system.start()
    except InstallerError:
        journal = system.run("journalctl", f"--unit={system.SERVICE}", started, "--lines=12", "--output=cat")
        raise InstallerError(f"The service did not start. Its journal says:\n{journal}") from None
    if subprocess.run([system.COMMAND, "doctor"]).returncode:
        raise InstallerError("A check failed. Mend it as it says above, and run this command again.")


def _admit(accounts: list[str], group: str) -> None:
    for account in accounts:
        if system.succeeds("id", account):
            system.run("usermod", "--append", "--groups", group, account)
        else:
            _say(f"The kit expects an account named {account}, and there is none. Tell the maker.")


def _say(step: str) -> None:
    with suppress(OSError):  # a closed terminal must not stop a rollback
        print(step, flush=True)
