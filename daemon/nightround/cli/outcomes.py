"""`nightround outcomes`: tells the daemon what proved true."""

import json
from pathlib import Path

import click

from nightround.cli.device import find_daemon, json_option, state_option


@click.command()
@click.argument("file", type=click.Path(path_type=Path, allow_dash=True))
@click.option("--output", metavar="NAME", help="Which output they are for, where the model has several.")
@click.option(
    "--certified", multiple=True, metavar="COLUMN", help="The model's output. Repeat for each class."
)
@click.option("--outcome", multiple=True, metavar="COLUMN", help="What proved true. Repeat for each label.")
@click.option("--group", metavar="COLUMN", help="Each case's subgroup.")
@state_option
@json_option
def outcomes(
    file: Path,
    output: str | None,
    certified: tuple[str, ...],
    outcome: tuple[str, ...],
    group: str | None,
    state: Path | None,
    in_json: bool,
) -> None:
    """Send a batch of late outcomes from a CSV FILE, or with - from standard input.

    Each row is a case, with the columns `certified`, `outcome` and optionally `group`. For two classes,
    `certified` is the probability of the positive one; for more, give `certified CLASS` for each. Other
    columns are never sent. A batch needs at least a pool of cases. The same batch counts once, but cases that
    come again in another batch count again. A group is recalibrated only by a batch that holds a pool of
    it. The command needs root or the operator's group.

    \b
    Example:
      nightround outcomes march.csv
    """
    from nightround.bundle.manifest import read_manifest
    from nightround.service.control.outcome_file import Chosen, read_outcomes
    from nightround.service.control.requests import send

    daemon = find_daemon(state)
    batch = read_outcomes(file, read_manifest(daemon.bundle), Chosen(output, certified, outcome, group))
    reply = send(daemon.socket, "outcomes", **batch)
    click.echo(json.dumps(reply._asdict()) if in_json else reply.message)
