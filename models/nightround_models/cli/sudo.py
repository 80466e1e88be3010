import json
from pathlib import Path
from typing import Any

import click

from nightround.cli.progress import say
from nightround.errors import NightroundError

MOST_INTERVALS = 100
PLOT_FORMATS = (".png", ".svg", ".pdf")


def _intervals(_context: click.Context, _option: click.Parameter, text: str) -> int | list[float]:
    if text.strip().isdecimal():
        return int(click.IntRange(2, MOST_INTERVALS)(text))
    cuts = [click.FloatRange(0, 1)(cut) for cut in text.replace(",", " ").split()]
    if not 0 < len({cut for cut in cuts if 0 < cut < 1}) < MOST_INTERVALS:
        raise click.BadParameter(f"give a number of ranges, or up to {MOST_INTERVALS - 1} cuts like 0.1,0.5")
    return cuts


def _plot(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in PLOT_FORMATS:
        raise click.BadParameter(f"the name must end in one of {', '.join(PLOT_FORMATS)}")
    return path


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
    type=click.IntRange(1, 1000),
    help="Records drawn from a range for each probe: 10, or fewer if the reference is small.",
)
@click.option("--repeats", type=click.IntRange(2, 1000), default=100, help="Draws from each range.")
@click.option(
    "--cutoff",
    type=click.FloatRange(0, 1),
    help="A range with a smaller discrepancy is unreliable. Default: half that of a pure class.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="For the draws.")
@click.option("--plot", type=click.Path(path_type=Path), callback=_plot, help="Save a .png, .svg or .pdf.")
@click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
def sudo(bundle: Path, file: Path, plot: Path | None, as_json: bool, **settings: Any) -> None:
    """Show which ranges of the model's probability are mixed, without labels.

    Also compares the file's subgroups, and ranks the certified model and its verifiers.
    SUDO cannot see a change in how inputs relate to outcomes.

    \b
    Example:
      nightround sudo bundle other-hospital.npz --plot sudo.png
    """
    from nightround.bundle.load import Bundle
    from nightround.scoring.scorer import Scorer
    from nightround_models import intake
    from nightround_models.sudo_analysis import describe
    from nightround_models.sudo_analysis.field import examine
    from nightround_models.sudo_analysis.study import Settings, study, watched_output

    if settings["equal_count"] and not isinstance(settings["intervals"], int):
        raise click.UsageError("--equal-count chooses the cuts itself: give --intervals a number of ranges.")
    loaded = Bundle.load(bundle)
    manifest, output = loaded.manifest, watched_output(loaded)
    data = intake.read_dataset(file, manifest.inputs, manifest.outputs, manifest.columns, labelled=False)
    field = examine(Scorer(loaded), data, output)
    try:
        result = study(loaded, field, Settings(**settings), left_out=len(data) - len(field))
    except ValueError as reason:
        raise NightroundError(
            f"SUDO cannot run on this bundle's reference: {reason}. Try another --draw-size or --metric, "
            "or build with a larger reference."
        ) from None
    if as_json:
        click.echo(json.dumps({"file": str(file), **describe.as_json(result)}))
    else:
        click.echo(describe.as_text(result, file.name))
    if plot:
        from nightround_models.sudo_analysis.plot import save_plot

        save_plot(result, file.name, plot)
        say(f"Wrote {plot}")
