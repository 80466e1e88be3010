"""`nightround fleet`: the quality manager's commands."""

import gc

import click

from nightround_fleet.cli.add import add
from nightround_fleet.cli.amend import investigated, log, note, void
from nightround_fleet.cli.register import assign, bundle, retire
from nightround_fleet.cli.report import report, sheet


@click.group(commands=[add, report, sheet, log, void, note, investigated, assign, retire, bundle])
def fleet() -> None:
    """Keep a ledger of paper codes, and see which devices need attention.

    \b
    Example:
      nightround fleet add visits.csv
      nightround fleet report --out fleet.html
    """
    # A large ledger is a million small objects and no garbage, and searching them takes a third of the time.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
