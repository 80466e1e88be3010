"""The command line behind install.sh and uninstall.sh."""

import argparse
import fcntl
import os
import signal
import sys
from pathlib import Path

from . import InstallerError
from .install import install
from .kit import Kit
from .uninstall import uninstall

SYSTEMD = Path("/run/systemd/system")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="installer")
    commands = parser.add_subparsers(dest="command", required=True)
    installing = commands.add_parser(
        "install",
        prog="install.sh",
        description="Install Nightround from this kit, or upgrade to it. Running it again does no harm.",
        epilog="Example: sudo sh install.sh --device 1042",
    )
    installing.add_argument("--device", type=int, help="the maker's number for this device; needed once")
    removing = commands.add_parser(
        "uninstall",
        prog="uninstall.sh",
        description="Remove Nightround, and keep its history.",
        epilog="Example: sudo sh /opt/nightround/current/uninstall.sh",
    )
    removing.add_argument("--erase-history", action="store_true", help="also the settings and the accounts")
    return parser.parse_args()


def main() -> None:
    options = parse()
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
    if options.command == "install":
        install(Kit.checked(Path.cwd()), options.device)
    else:
        uninstall(options.erase_history)


if __name__ == "__main__":
    try:
        main()
    except (InstallerError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run the command again to finish.")
