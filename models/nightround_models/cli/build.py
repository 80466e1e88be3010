from pathlib import Path

import click

import nightround_models
from nightround_models.cli import json_option, show


@click.command()
@click.argument("recipe", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The bundle folder to make.")
@json_option
def build(recipe: Path, out: Path, as_json: bool) -> None:
    """Turn a recipe into a bundle for the device.

    Checks the models against the data, trains verifiers, and says what the alarms can detect.
    An earlier bundle in the same folder is replaced.

    \b
    Example:
      nightround build recipe.toml --out bundle
    """
    show(nightround_models.build(recipe, out=out), as_json)
