"""`nightround fleet`: the quality manager's commands."""

import click

from nightround_fleet.cli.add import add
from nightround_fleet.cli.amend import log, note, void
from nightround_fleet.cli.register import assign, retire
from nightround_fleet.cli.report import report, sheet


@click.group(commands=[add, report, sheet, log, void, note, assign, retire])
def fleet() -> None:
    """Keep a ledger of paper codes, and see which devices need attention.

    \b
    Example:
      nightround fleet add visits.csv
      nightround fleet report --out fleet.html
    """
