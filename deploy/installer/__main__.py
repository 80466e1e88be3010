"""The command line behind install.sh, upgrade.sh and uninstall.sh."""

import argparse
import os
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import InstallerError, system
from .uninstall import uninstall

WHEELS_TO_CHECK_SIGNATURES = ("nightround", "pynacl", "cffi")


def parse() -> argparse.Namespace:
    options = argparse.ArgumentParser(add_help=False)
    options.add_argument("--device", type=int, help="the maker's number for this device; needed once")
    options.add_argument("--key", metavar="FINGERPRINT", help="the maker's, from the card; needed once")
    options.add_argument("--check", action="store_true", help="only check the kit, and change nothing")
    options.add_argument("--downgrade", action="store_true", help="accept an older kit; this is logged")
    parser = argparse.ArgumentParser(prog="installer")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser(
        "install",
        parents=[options],
        prog="install.sh",
        description="Install Nightround from this kit. Running it again does no harm.",
        epilog="Example: sudo sh install.sh --device 1042 --key FINGERPRINT",
    )
    upgrading = commands.add_parser(
        "upgrade",
        parents=[options],
        prog="upgrade.sh",
        description="Check the kit in the current folder against the maker's key, and upgrade to it.",
        epilog="Example: sudo sh /opt/nightround/current/upgrade.sh",
    )
    upgrading.add_argument("kit", type=Path, help=argparse.SUPPRESS)
    removing = commands.add_parser(
        "uninstall",
        prog="uninstall.sh",
        description="Remove Nightround, and keep its history.",
        epilog="Example: sudo sh /opt/nightround/current/uninstall.sh",
    )
    removing.add_argument("--erase-history", action="store_true", help="also settings, key and accounts")
    if sys.argv[1:2] == ["upgrade"]:  # a later kit may know more options, and judges them itself
        return parser.parse_known_args()[0]
    return parser.parse_args()


def main() -> int:
    options = parse()
    if options.command == "uninstall":
        system.take_charge()
        uninstall(options.erase_history)
        return 0
    if options.command == "upgrade":
        from .upgrade import check_and_hand_over

        return check_and_hand_over(options.kit, options.key, options.downgrade, arguments=sys.argv[3:])
    with _libraries_from_the_kit(in_opt=not options.check and os.access("/opt", os.W_OK)):
        from .install import check, install

        kit, key = check(Path.cwd(), options.key, options.downgrade)
    if not options.check:
        install(kit, key, options.device, options.key)
    return 0


@contextmanager
def _libraries_from_the_kit(in_opt: bool) -> Iterator[None]:
    """Nothing is installed yet. Hardened devices let no library load from /tmp."""
    with tempfile.TemporaryDirectory(prefix="nightround-", dir="/opt" if in_opt else None) as folder:
        for wheel in Path("wheels").iterdir():
            if wheel.name.partition("-")[0].lower() in WHEELS_TO_CHECK_SIGNATURES:
                with zipfile.ZipFile(wheel) as archive:
                    archive.extractall(folder)
        sys.path.insert(1, folder)
        yield
        sys.path.remove(folder)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (InstallerError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run the command again to finish.")
