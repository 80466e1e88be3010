"""Installs or upgrades: check, unpack, stop, save, switch, start, examine, and go back if need be."""

import os
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from . import InstallerError, release, say, system, trust
from .kit import LABEL, Kit, Label
from .undo import Undo

OLDEST_SYSTEMD = 239  # RHEL 8's, and the first with SystemCallFilter=@system-service
WAYS_TO_HIBERNATE = ("systemd-hibernate", "systemd-hybrid-sleep", "systemd-suspend-then-hibernate")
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


def check(folder: Path, fingerprint: str | None, downgrade: bool) -> tuple[Kit, bytes]:
    """Only reads. Returns the kit in a folder that nobody else can change, and the key that signed it."""
    kit = Kit.checked(folder)
    _check_platform(kit.label)
    key = trust.admit(kit, fingerprint, downgrade)
    say(f"Nightround {kit.label.version} for model {kit.label.model}.")
    say(f"The kit is whole. Its fingerprint is {kit.fingerprint}.")
    if trust.knows_maker(fingerprint):
        say("It is signed with the maker's key.")
    else:
        say("It is signed, but whose key that is was not checked: that needs --key.")
    return kit, key


def install(kit: Kit, key: bytes, device: int | None, fingerprint: str | None) -> None:
    label = kit.label
    system.take_charge()
    device = device_number(device, system.read_settings().get("device"), label)
    if not trust.knows_maker(fingerprint):
        raise InstallerError(
            "This device does not know the maker's key yet. Give its fingerprint from the printed card,\n"
            f"and not from the stick, as in: sudo sh install.sh --device {device} --key FINGERPRINT"
        )
    _check_device(kit)
    trust.log_install(kit, key)
    is_new = not system.CURRENT.exists()
    replaced = [system.CURRENT, system.PINNED_KEY, *system.SYSTEM_FILES.values()]
    undo = Undo(system.UNDO, system.state_folder(), replaced)
    # After a power cut in mid-upgrade, the copy made then is the way back, unless what is there runs.
    if undo.is_half_restored or (undo.is_saved and not system.succeeds("systemctl", "start", system.SERVICE)):
        say("An earlier upgrade was interrupted. Going back to before it.")
        _go_back(undo)
    try:
        say("Unpacking. This takes about a minute.")
        unpacked = release.unpack(kit)
        with nullcontext() if is_new else _undone_on_failure(undo):
            _switch_to(unpacked, label, device, key)
            _start_and_examine()
        system.write(system.INSTALLED_LABEL, (unpacked / LABEL).read_bytes())
    finally:
        if not undo.is_saved:
            release.remove_all_but_current()
    say(f"\nNightround is installed on device {device}.")
    if is_new:
        say("Now restart the device, so that the application may reach the monitor.")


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


def _check_platform(label: Label) -> None:
    machine, python = platform.machine(), "{}.{}".format(*sys.version_info)
    if (machine, python) != (label.machine, label.python):
        raise InstallerError(
            f"This kit is for Python {label.python} on {label.machine}. Ask the maker for one made "
            f"with --python {python} --machine {machine}."
        )


def _check_device(kit: Kit) -> None:
    if (version := system.systemd_version()) < OLDEST_SYSTEMD:
        raise InstallerError(
            f"The monitor's sandbox needs systemd {OLDEST_SYSTEMD} or later, and this device has {version}. "
            "Tell the maker."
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


@contextmanager
def _undone_on_failure(undo: Undo) -> Iterator[None]:
    say("Stopping the running version, and saving a way back.")
    try:
        system.stop()
        undo.save()
    except BaseException:
        undo.discard()
        system.start()
        raise
    try:
        yield
    except (InstallerError, OSError, KeyboardInterrupt) as failure:
        say(f"{failure}\nGoing back to the previous version.")
        _go_back(undo)
        now = "is running again" if system.is_running() else "is back, but does not start either"
        raise InstallerError(
            f"The upgrade failed. The previous version {now}, with its history. Tell the maker what is above."
        ) from None
    undo.discard()


def _go_back(undo: Undo) -> None:
    system.stop()
    system.disable()  # the earlier release may have fewer units
    undo.restore()
    undo.discard()
    try:
        system.start()
    except InstallerError as failure:
        say(str(failure))


def _switch_to(unpacked: Path, label: Label, device: int, key: bytes) -> None:
    for name, path in system.SYSTEM_FILES.items():
        system.write(path, (unpacked / "systemd" / name).read_bytes())
    if system.systemd_version() == OLDEST_SYSTEMD:  # it ignores what sleep.conf says
        system.run("systemctl", "mask", *WAYS_TO_HIBERNATE)
    system.run("systemd-sysusers", system.SYSTEM_FILES["sysusers.conf"])
    system.run("systemd-tmpfiles", "--create", system.SYSTEM_FILES["tmpfiles.conf"])
    _admit(label.applications, system.APPLICATION_GROUP)
    _admit(label.operators, system.OPERATOR_GROUP)
    if not system.SETTINGS.exists():
        system.write(system.SETTINGS, FIRST_SETTINGS.format(device=device, system=system).encode())
    trust.pin(key)
    system.link(system.CURRENT, unpacked)
    system.link(system.COMMAND, system.CURRENT / "venv" / "bin" / "nightround")
    os.sync()


def _start_and_examine() -> None:
    say("Starting the service, and examining it.\n")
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
        if not system.succeeds("id", account):
            say(f"The kit expects an account named {account}, and there is none. Tell the maker.")
        elif shutil.which("usermod"):
            system.run("usermod", "--append", "--groups", group, account)
        else:
            system.run("addgroup", account, group)  # BusyBox's
