"""`nightround status`: the technician's screen."""

import json
import sys
import time
from pathlib import Path

import click

from nightround.cli.device import json_option, state_folder, state_option
from nightround.errors import NightroundError
from nightround.vocabulary import Level

SECONDS_BETWEEN_LOOKS = 1
EXIT_STATUS = {Level.OK: 0, Level.WATCH: 1, Level.ALERT: 2, Level.UNKNOWN: 3}


class UnknownOnMisuse(click.Command):
    """click's status for a wrong option is 2, which a script would take for ALERT."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            error.show()
            ctx.exit(EXIT_STATUS[Level.UNKNOWN])


@click.command(cls=UnknownOnMisuse)
@click.option(
    "--wait",
    type=click.Choice([level.value for level in Level], case_sensitive=False),
    help="First wait until the level is no longer this one: for a lamp, or the device's own screen.",
)
@state_option
@json_option
def status(wait: str | None, state: Path | None, in_json: bool) -> None:
    """Show whether the model is fine, what to do, and the code to write down.

    It works whether or not the daemon runs. The exit status is 0 for OK, 1 for WATCH, 2 for ALERT, and 3
    for UNKNOWN or any failure.

    \b
    Example:
      nightround status
    """
    try:
        level = _show(state_folder(state), in_json, wait)
    except Exception as error:  # Python's own status would be 1, which a script would take for WATCH
        level = Level.UNKNOWN
        problem = str(error) if isinstance(error, NightroundError | OSError) else repr(error)
        click.echo(f"{level}: {problem}", err=True)
        if in_json and not isinstance(error, BrokenPipeError):
            from nightround.report.published import View

            click.echo(json.dumps(View.of_nothing().as_json() | {"problem": problem}))
    sys.exit(EXIT_STATUS[level])


def _show(state: Path, in_json: bool, wait: str | None) -> Level:
    from nightround.report.published import View

    while (view := View.of(state)).level == wait:
        time.sleep(SECONDS_BETWEEN_LOOKS)
    click.echo(json.dumps(view.as_json()) if in_json else view.screen())
    if not view.summary:
        click.echo(f"No daemon has run on {state}.", err=True)
    return view.level
