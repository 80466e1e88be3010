"""`nightround run`: the daemon."""

import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import click

from nightround.errors import NightroundError

PATH = click.Path(path_type=Path)
# Libraries load these if they can: 40 MB for pandas, 7 MB for the rest and OpenSSL's hashes.
NEVER_USED = ("pandas", "ssl", "lzma", "bz2")
OWN_SHA256 = "_sha2" if sys.version_info >= (3, 12) else "_sha256"


@click.command()
@click.option("--settings", "file", type=PATH, help="A TOML file. Default: /etc/nightround/nightround.toml.")
@click.option("--bundle", type=PATH, metavar="DIR", help="The folder that `nightround build` made.")
@click.option("--state", type=PATH, metavar="DIR", help="Where pools and alarms are kept.")
@click.option("--socket", type=PATH, help="Where the application sends sessions.")
@click.option("--idle-after", type=float, metavar="SECONDS", help="The quiet period before verifying starts.")
@click.option(
    "--public-data",
    is_flag=True,
    default=None,
    help="Run even if memory can be swapped. Never with patients.",
)
def run(file: Path | None, **options: object) -> None:
    """Run the daemon in the foreground, until SIGTERM or Ctrl-C.

    Options win over the settings file. An installed device needs none.

    \b
    Example:
      nightround run --bundle icu --state state --socket app.sock
    """
    if sys.platform != "linux":
        raise NightroundError(
            "The daemon needs Linux. On this system, try a bundle with `nightround replay`."
        )
    _block_unused_modules()
    from nightround.service import daemon
    from nightround.service.settings import load_settings

    try:
        daemon.run(load_settings(file, **options))
    except (NightroundError, OSError):
        raise
    except Exception as error:  # its text could quote a patient's value, but its place in the code cannot
        place = "".join(traceback.format_tb(error.__traceback__))
        raise NightroundError(
            f"The daemon failed with {type(error).__name__}. Tell the maker.\n{place}"
        ) from None


def _block_unused_modules() -> None:
    unused = list(NEVER_USED)
    with suppress(ImportError):  # some Pythons, such as RHEL's, are built with OpenSSL's hashes alone
        import_module(OWN_SHA256)
        unused.append("_hashlib")
    for module in unused:
        sys.modules.setdefault(module, None)  # type: ignore[arg-type]  # None makes it count as absent
