import json
import tempfile
import textwrap
from datetime import date
from pathlib import Path

import click

from nightround.cli.progress import say
from nightround.errors import NightroundError

File = click.Path(path_type=Path)


@click.command()
@click.argument("recipe", type=File)
@click.argument("bundle", type=File)
@click.option("--out", required=True, type=File, metavar="REPORT.html", help="The report to write.")
@click.option("--data", type=File, help="Labelled data to test on, in place of the reference.")
@click.option(
    "--inputs",
    default=3,
    show_default=True,
    type=click.IntRange(1, 64),
    help="How many columns, sensors or keypoints get faults of their own, the most influential first.",
)
@click.option(
    "--sessions",
    default=2000,
    show_default=True,
    type=click.IntRange(50),
    help="The most sessions to use. Fewer are quicker for a large model.",
)
@click.option(
    "--form",
    type=click.Choice(["table", "signal", "image", "pose"], case_sensitive=False),
    help="What the model's largest input is, if the guess from its shape is wrong.",
)
@click.option("--json", "as_json", is_flag=True, help="Also report every figure as JSON.")
def stress(
    recipe: Path,
    bundle: Path,
    out: Path,
    data: Path | None,
    inputs: int,
    sessions: int,
    form: str | None,
    as_json: bool,
) -> None:
    """Show which faults and shifts a bundle catches.

    Puts sensor faults and other case mixes into labelled data, replays them on the device's engine,
    and writes one printable HTML file for the risk file.

    \b
    Example:
      nightround stress recipe.toml bundle --out stress.html
    """
    from nightround_models.recipe import read_recipe
    from nightround_models.stressing import page, words
    from nightround_models.stressing.forms import Form
    from nightround_models.stressing.study import Options, run_study

    if out.suffix.casefold() not in (".html", ".htm") or out.is_dir():
        raise NightroundError(f"--out is the report to write. Name an .html file, not {out}.")
    options = Options(data, inputs, sessions, Form(form) if form else None)
    out.parent.mkdir(parents=True, exist_ok=True)
    # Made first, so that an unwritable folder fails before the work. An earlier report stays whole.
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}-") as scratch:
        study = run_study(read_recipe(recipe), bundle, options, say)
        (draft := Path(scratch, out.name)).write_text(page.render(study, date.today()), encoding="utf-8")
        draft.replace(out)
    if as_json:
        click.echo(json.dumps({"report": str(out), **study.as_json()}))
    else:
        rest = f" The report lists the other {len(study.not_caught)}." if study.not_caught else ""
        click.echo(f"{textwrap.fill(words.headline(study) + rest, 100)}\nWrote {out}.")
