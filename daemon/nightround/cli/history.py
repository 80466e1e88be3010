"""`nightround history`: what has happened on this device."""

import json
from pathlib import Path

import click

from nightround.cli.device import find_daemon, json_option, state_option


@click.command()
@state_option
@json_option
def history(state: Path | None, in_json: bool) -> None:
    """Show each episode of trouble, and the estimated error over time.

    Episodes outlast an acknowledgement and a new bundle. It works whether or not the daemon runs.

    \b
    Example:
      nightround history
    """
    from nightround.report.history import render

    published = find_daemon(state)
    story = published.summary.model_dump(mode="json", include={"totals", "episodes", "trend"})
    click.echo(json.dumps(story) if in_json else render(published.summary, published.device))
