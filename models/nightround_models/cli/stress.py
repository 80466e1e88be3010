from pathlib import Path
from typing import Any

import click

import nightround_models
from nightround_models.cli import json_option, show

File = click.Path(path_type=Path)


@click.command(context_settings={"show_default": True})
@click.argument("recipe", type=File)
@click.argument("bundle", type=File)
@click.option("--out", required=True, type=File, metavar="REPORT.html", help="The report to write.")
@click.option("--data", type=File, help="Labelled data to test on, in place of the reference.")
@click.option(
    "--inputs",
    default=3,
    help="How many columns, sensors or keypoints get faults of their own, the most influential first.",
)
@click.option(
    "--sessions", default=2000, help="The most sessions to use. Fewer are quicker for a large model."
)
@click.option(
    "--form",
    type=str.casefold,
    metavar="MODALITY",
    help="Treat the model's largest input as another modality than the bundle's, such as signal or video.",
)
@json_option
def stress(recipe: Path, bundle: Path, as_json: bool, **options: Any) -> None:
    """Show which faults and shifts a bundle catches.

    Puts sensor faults and other case mixes into labelled data, replays them on the device's engine,
    and writes one printable HTML file for the risk file.

    \b
    Example:
      nightround stress recipe.toml bundle --out stress.html
    """
    show(nightround_models.stress(recipe, bundle, **options), as_json)
