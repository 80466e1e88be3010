import json
from pathlib import Path

import click

from nightround.cli.progress import say


@click.command()
@click.argument("recipe", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="The bundle folder to make.")
@click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
def build(recipe: Path, out: Path, as_json: bool) -> None:
    """Turn a recipe into a bundle for the device.

    Checks the models against the data, trains verifiers, and says what the alarms can detect.
    An earlier bundle in the same folder is replaced.

    \b
    Example:
      nightround build recipe.toml --out bundle
    """
    from nightround_models.building import describe
    from nightround_models.building.assemble import build_bundle
    from nightround_models.recipe import read_recipe

    built = build_bundle(read_recipe(recipe), out, say)
    click.echo(json.dumps(describe.as_json(built)) if as_json else describe.as_text(built))
