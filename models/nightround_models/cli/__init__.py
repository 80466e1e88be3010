"""The ML engineer's commands: each is a thin caller of the function of the same name."""

import json
from pathlib import Path

import click

from nightround_models.results import Result

json_option = click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
plot_option = click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save a .png, .svg or .pdf.",
)


def show(result: Result, as_json: bool) -> None:
    click.echo(json.dumps(result.as_json()) if as_json else result.as_text())
