from pathlib import Path
from typing import Any

import click

import nightround_models
from nightround.cli.progress import say
from nightround_models.cli import json_option, plot_option, show


def _intervals(_context: click.Context, _option: click.Parameter, text: str) -> int | list[float]:
    return int(text) if text.strip().isdecimal() else list(map(click.FLOAT, text.replace(",", " ").split()))


@click.command(context_settings={"show_default": True})
@click.argument("bundle", type=click.Path(path_type=Path))
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--metric",
    type=click.Choice(["auc", "accuracy", "precision"], case_sensitive=False),
    default="auc",
    help="What the probes are scored by.",
)
@click.option(
    "--intervals",
    metavar="N|CUTS",
    default="10",
    callback=_intervals,
    help="How many ranges of probability, or where to cut them: 0.05,0.2,0.5.",
)
@click.option("--equal-count", is_flag=True, help="Fill the N ranges alike; for an overconfident model.")
@click.option(
    "--draw-size",
    type=int,
    help="Records drawn from a range for each probe: 10, or fewer if the reference is small.",
)
@click.option("--repeats", default=100, help="Draws from each range.")
@click.option(
    "--cutoff",
    type=float,
    help="A range with a smaller discrepancy is unreliable. Default: half that of a pure class.",
)
@click.option("--seed", default=0, help="For the draws.")
@plot_option
@json_option
def sudo(bundle: Path, file: Path, plot: Path | None, as_json: bool, **settings: Any) -> None:
    """Show which ranges of the model's probability are mixed, without labels.

    Also compares the file's subgroups, and ranks the certified model and its verifiers.
    SUDO cannot see a change in how inputs relate to outcomes.

    \b
    Example:
      nightround sudo bundle other-hospital.npz --plot sudo.png
    """
    show(nightround_models.sudo(bundle, file, plot=plot, **settings), as_json)
    if plot:
        say(f"Wrote {plot}")
