"""`nightround init`: a first recipe, from a model and its data."""

import json
import shlex
import textwrap
from pathlib import Path

import click

from nightround.errors import NightroundError

FILE = click.Path(dir_okay=False, path_type=Path)


def _names(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for value in values for name in map(str.strip, value.split(",")) if name)


@click.command()
@click.argument("model", type=FILE)
@click.argument("data", type=FILE)
@click.option("--train", type=FILE, help="Labelled data of other subjects, to train verifiers on.")
@click.option("--verifier", "verifiers", type=FILE, multiple=True, help="An ONNX verifier of your own.")
@click.option(
    "--label", multiple=True, callback=_names, metavar="NAME,...", help="The true outcomes in DATA."
)
@click.option(
    "--inputs", multiple=True, callback=_names, metavar="NAME,...", help="The model's inputs in DATA."
)
@click.option("--out", type=FILE, default="recipe.toml", show_default=True, help="The recipe to write.")
@click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
def init(
    model: Path,
    data: Path,
    train: Path | None,
    verifiers: tuple[Path, ...],
    label: tuple[str, ...],
    inputs: tuple[str, ...],
    out: Path,
    as_json: bool,
) -> None:
    """Write a commented recipe for a model and its data.

    MODEL is the certified model, as ONNX. DATA is the reference, an .npz or a CSV: labelled records that
    the model was never trained on. An existing recipe is never overwritten.

    \b
    Example:
      nightround init model.onnx reference.csv --train train.csv --label died
    """
    from nightround_models import intake
    from nightround_models.intake.draft import Files, draft_recipe
    from nightround_models.intake.files import listed
    from nightround_models.intake.inputs import describe_shape
    from nightround_models.intake.survey import survey
    from nightround_models.recipe import read_recipe

    if out.exists():
        raise NightroundError(f"{out} already exists, and was left as it is. Choose another name with --out.")
    found = survey(model, data, label, inputs)
    text = draft_recipe(found, Files(out, model, data, train, verifiers))
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("x", encoding="utf-8") as stream:
        stream.write(text)
    try:
        notes, problem = intake.prepare(read_recipe(out)).notes, None
    except NightroundError as error:
        notes, problem = (), str(error)

    if as_json:
        inputs_found = [spec.model_dump(mode="json") for spec in found.inputs]
        outputs = [{"name": each.name, "task": each.kind, "tensor": each.tensor} for each in found.outputs]
        report = {"recipe": str(out), "inputs": inputs_found, "outputs": outputs}
        click.echo(json.dumps({**report, "notes": notes, "problem": problem}))
        return
    click.echo(f"Wrote {out}, from {len(found.data):,} records in {found.data.sessions:,} sessions.")
    for spec in found.inputs:
        click.echo(f"  input   {spec.name}: {spec.dtype} {describe_shape(spec.shape)}")
    for output in found.outputs:
        click.echo(f"  output  {output.tensor}: {output.kind}{', as logits' if output.logits else ''}")
    if not inputs and found.columns.inputs not in ((), tuple(spec.name for spec in found.inputs)):
        click.echo(f"  columns {listed(found.columns.inputs, 12)}: is this the model's order?")
    for note in notes:
        click.echo(textwrap.fill(note, 100, initial_indent="- ", subsequent_indent="  "))
    if problem:
        click.echo(f"\nIt will not build yet. {problem}")
    click.echo("\nRead the lines marked CHECK, and set `tolerance` from your risk file. Then run:")
    click.echo(f"  nightround build {shlex.quote(str(out))} --out bundle")
