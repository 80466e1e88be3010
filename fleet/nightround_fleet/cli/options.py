"""What the fleet's commands share."""

import getpass
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from nightround.report.code import MAX_DEVICE
from nightround_fleet.spreadsheet import Refusal

FILE = click.Path(path_type=Path, dir_okay=False)
DEVICE = click.IntRange(0, MAX_DEVICE)


def _account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # an account with no name, as in some containers
        return ""


ledger_option = click.option(
    "--ledger",
    "path",
    type=FILE,
    default="fleet.db",
    envvar="NIGHTROUND_LEDGER",
    show_default=True,
    show_envvar=True,
    help="The ledger's file.",
)
by_option = click.option(
    "--by",
    "who",
    metavar="NAME",
    default=_account,
    help="Who signs this in the ledger.  [default: your account]",
)
json_option = click.option("--json", "in_json", is_flag=True, help="Print the result as JSON.")


def end_with(refusals: Sequence[Refusal], summary: str) -> None:
    for source, problem in refusals:
        click.echo(f"{source}: REFUSED. {problem[:1].upper()}{problem[1:]}")
    click.echo(summary)
    sys.exit(1 if refusals else 0)
