from pathlib import Path
from typing import Any

import click

import nightround_models
from nightround_models.cli import json_option, show

FILE = click.Path(dir_okay=False, path_type=Path)
DATA = click.Path(path_type=Path)  # a folder of .npy files too


def _names(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for value in values for name in map(str.strip, value.split(",")) if name)


@click.command()
@click.argument("model", type=FILE)
@click.argument("data", type=DATA)
@click.option("--train", type=DATA, help="Labelled data of other subjects, to train verifiers on.")
@click.option("--verifier", "verifiers", type=FILE, multiple=True, help="An ONNX verifier of your own.")
@click.option(
    "--label", multiple=True, callback=_names, metavar="NAME,...", help="The true outcomes in DATA."
)
@click.option(
    "--inputs", multiple=True, callback=_names, metavar="NAME,...", help="The model's inputs in DATA."
)
@click.option("--out", type=FILE, default="recipe.toml", show_default=True, help="The recipe to write.")
@json_option
def init(model: Path, data: Path, as_json: bool, **options: Any) -> None:
    """Write a commented recipe for a model and its data.

    MODEL is the certified model, as ONNX. DATA is the reference, a table or arrays: labelled records
    that the model was never trained on. An existing recipe is never overwritten.

    \b
    Example:
      nightround init model.onnx reference.csv --train train.csv --label died
    """
    show(nightround_models.init(model, data, **options), as_json)
