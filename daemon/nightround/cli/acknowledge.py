"""`nightround acknowledge`: lowers alarms, with a reason."""

import json
from pathlib import Path

import click

from nightround.cli.device import find_daemon, json_option, state_option


@click.command()
@click.argument("alarms", nargs=-1, type=str.casefold, metavar="[ALARM]...")
@click.option(
    "--reason",
    prompt="What was found and done (name no patient)",
    help="What was found and done. It goes into the alert log, so name no patient.",
)
@state_option
@json_option
def acknowledge(alarms: tuple[str, ...], reason: str, state: Path | None, in_json: bool) -> None:
    """Lower the named alarms, or all that are raised, and start their tests afresh.

    Write the paper code down first. Later codes still show that the alarm was raised and acknowledged.
    It needs root or the operator's group.

    \b
    Example:
      nightround acknowledge harm novelty --reason "Thermometer set back to Celsius"
    """
    from nightround.service.control.requests import send

    reply = send(find_daemon(state).socket, "acknowledge", alarms=alarms, reason=reason)
    click.echo(json.dumps(reply._asdict()) if in_json else reply.message)
