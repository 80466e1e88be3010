import json
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from nightround_models.replaying import Replayed


@click.command()
@click.argument("bundle", type=click.Path(path_type=Path))
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--outcomes", is_flag=True, help="Also feed the files' labels, as late outcomes.")
@click.option("--json", "as_json", is_flag=True, help="Report a line of JSON for each file.")
def replay(bundle: Path, files: tuple[Path, ...], outcomes: bool, as_json: bool) -> None:
    """Run the device's engine over data files.

    Each file starts from a fresh state, and its figures cover all its sessions.

    \b
    Example:
      nightround replay bundle other-hospital.npz
    """
    from nightround.bundle.load import Bundle
    from nightround.scoring.scorer import Scorer
    from nightround_models import intake
    from nightround_models.replaying import replay_dataset as run

    scorer = Scorer(Bundle.load(bundle))
    manifest = scorer.bundle.manifest
    for file in files:
        data = intake.read_dataset(
            file, manifest.inputs, manifest.outputs, manifest.columns, labelled=outcomes
        )
        result = run(scorer, data, outcomes)
        click.echo(json.dumps({"file": str(file), **result.as_json()}) if as_json else _as_text(file, result))


def _as_text(file: Path, result: "Replayed") -> str:
    from nightround.report import metric_rows, screen, wording

    summary = result.summary
    lines = [f"{file}: {summary.level(running=True)}, {summary.sessions.received} sessions"]
    if result.whole:
        lines += [row for rows in screen.figure_rows(result.whole, "whole file") for row in rows]
    if summary.calibration:
        lines += [row for rows in metric_rows.calibration_rows(summary.calibration) for row in rows]
    raised = [alarm.name for alarm in summary.alarms]
    notes = [
        *(
            f"{count} dropped: {wording.CAUSES[cause]}."
            for cause, count in summary.sessions.dropped_by_cause.items()
        ),
        *(
            f"{alarm.name} at session {alarm.session}: {wording.finding(alarm, raised)}"
            for alarm in summary.alarms
        ),
    ]
    lines += [textwrap.fill(note, 100, initial_indent="  ", subsequent_indent="    ") for note in notes]
    return "\n".join(lines) + "\n"
