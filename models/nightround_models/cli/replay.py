from pathlib import Path

import click

import nightround_models
from nightround.cli.progress import say
from nightround_models.cli import plot_option, show


@click.command()
@click.argument("bundle", type=click.Path(path_type=Path))
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--outcomes", is_flag=True, help="Also feed the files' labels, as late outcomes.")
@plot_option
@click.option("--json", "as_json", is_flag=True, help="Report a line of JSON for each file.")
def replay(bundle: Path, files: tuple[Path, ...], outcomes: bool, plot: Path | None, as_json: bool) -> None:
    """Run the device's engine over data files.

    Each file starts from a fresh state, and its figures cover all its sessions.

    \b
    Example:
      nightround replay bundle other-hospital.npz --plot replay.png
    """
    if plot and len(files) > 1:
        raise click.UsageError("--plot draws one file. Replay the files one at a time.")
    for file in files:
        show(nightround_models.replay(bundle, file, outcomes=outcomes, plot=plot), as_json)
    if plot:
        say(f"Wrote {plot}")
