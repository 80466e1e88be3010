"""`nightround fleet report` and `sheet`."""

import json
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import click

from nightround.cli.decode import read_names
from nightround.cli.progress import say
from nightround.errors import NightroundError
from nightround_fleet import exports, wording
from nightround_fleet.cli.options import FILE, json_option, ledger_option
from nightround_fleet.dates import DateReader
from nightround_fleet.ledger import open_ledger
from nightround_fleet.survey import survey

FINDINGS_ON_SCREEN = 10


@click.command()
@click.option("--out", type=FILE, default="fleet.html", show_default=True, help="Where to write the page.")
@click.option("--csv", "devices", type=FILE, help="Also write a CSV file with a row for each device.")
@click.option("--history-csv", "history", type=FILE, help="Also write one with a row for each code.")
@click.option("--sheet", "blank", type=FILE, help="Also write a blank visit sheet.")
@click.option(
    "--visit-every",
    type=click.IntRange(1, 3650),
    default=90,
    show_default=True,
    metavar="DAYS",
    help="After how long a visit is overdue.",
)
@click.option("--as-of", metavar="DATE", help="Leave out later visits.  [default: today]")
@click.option(
    "--bundle",
    "bundles",
    type=click.Path(path_type=Path),
    multiple=True,
    help="A bundle in the fleet, to show names in place of indexes. Repeat it for each.",
)
@ledger_option
@json_option
def report(
    out: Path,
    devices: Path | None,
    history: Path | None,
    blank: Path | None,
    visit_every: int,
    as_of: str | None,
    bundles: tuple[Path, ...],
    path: Path,
    in_json: bool,
) -> None:
    """Write one HTML page that ranks the devices by need of attention.

    It shows each device's trend, the overdue visits, and whether a rise belongs to a site or to a bundle.

    \b
    Example:
      nightround fleet report --out fleet.html --csv fleet.csv
    """
    from nightround_fleet import page  # the rest of `fleet` works without the extra

    _check_targets([target for target in (out, devices, history, blank) if target])
    day = DateReader().read(as_of) if as_of else date.today()
    names = dict(map(read_names, bundles))
    with open_ledger(path) as ledger:
        fleet = survey(ledger, day, visit_every, names)
    _write(out, page.report_page(fleet))
    if devices:
        _write(devices, exports.devices_csv(fleet))
    if history:
        _write(history, exports.history_csv(fleet))
    if blank:
        _write(blank, page.visit_sheet())
    if in_json:
        click.echo(json.dumps(exports.survey_json(fleet)))
        return
    click.echo(wording.headline(fleet))
    click.echo("  " + "   ".join(f"{concern} {count:,}" for concern, count in fleet.counts.items()))
    findings = wording.findings(fleet)
    for finding in findings[:FINDINGS_ON_SCREEN]:
        click.echo(f"{finding.action}: {finding.subject}")
        click.echo(click.wrap_text(finding.evidence, initial_indent="  ", subsequent_indent="  "))
    if more := findings[FINDINGS_ON_SCREEN:]:
        click.echo(f"The page lists {len(more):,} more.")


@click.command()
@click.option("--out", type=FILE, default="visit-sheet.html", show_default=True, help="Where to write it.")
def sheet(out: Path) -> None:
    """Write a blank visit sheet to print, with boxes for the code.

    \b
    Example:
      nightround fleet sheet --out visit-sheet.html
    """
    from nightround_fleet import page

    _check_targets([out])
    _write(out, page.visit_sheet())


def _check_targets(targets: Sequence[Path]) -> None:
    if len({target.resolve() for target in targets}) < len(targets):
        raise NightroundError("Two outputs would go to the same file. Give each its own name.")
    for target in filter(Path.is_file, targets):
        with target.open("rb") as file:
            if file.read(15) == b"SQLite format 3":
                raise NightroundError(f"{target} is a database, and would be lost. Give another name.")


def _write(target: Path, text: str) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(text, encoding="utf-8", newline="")
    say(f"Wrote {target}")
