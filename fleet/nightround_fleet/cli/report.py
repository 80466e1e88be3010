"""`nightround fleet report` and `sheet`."""

import json
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import click

from nightround.cli.decode import read_names
from nightround.cli.progress import say
from nightround.errors import NightroundError
from nightround_fleet.cli.options import FILE, by_option, json_option, ledger_option
from nightround_fleet.dates import DateReader
from nightround_fleet.ledger import open_ledger

ITEMS_ON_SCREEN = 20


@click.command()
@click.option("--from", "first", metavar="DATE", help="The period's first day.  [default: the ledger's]")
@click.option("--to", "last", metavar="DATE", help="Its last day.  [default: today]")
@click.option("--out", type=FILE, default="fleet.html", show_default=True, help="Where to write the page.")
@click.option("--csv", "devices", type=FILE, help="Also write a CSV file with a row for each device.")
@click.option("--history-csv", "history", type=FILE, help="Also write one with a row for each code.")
@click.option("--episodes-csv", "episodes", type=FILE, help="Also write one with a row for each episode.")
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
    help="A bundle whose names the ledger lacks, as for `fleet bundle`.",
)
@by_option
@ledger_option
@json_option
def report(
    first: str | None,
    last: str | None,
    out: Path,
    devices: Path | None,
    history: Path | None,
    episodes: Path | None,
    blank: Path | None,
    visit_every: int,
    as_of: str | None,
    bundles: tuple[Path, ...],
    who: str,
    path: Path,
    in_json: bool,
) -> None:
    """Write the report for a period as one HTML page, for the screen and for print.

    It has each device's status, sessions and unmonitored time, each episode with its disposition, the
    estimate over time with a test for a trend, and what to do.

    \b
    Example:
      nightround fleet report --from 2026-01-01 --to 2026-12-31 --out fleet.html
    """
    # The rest of `fleet` starts quickly, and works without the extra.
    from nightround_fleet import exports, page, wording
    from nightround_fleet.fleet_report import fleet_report
    from nightround_fleet.recommendations import recommendations

    _check_targets([target for target in (out, devices, history, episodes, blank) if target])
    dates = DateReader(filter(None, (first, last, as_of)))
    start, end, known = (dates.read(day, future=True) if day else None for day in (first, last, as_of))
    known = known or date.today()
    if start and start > min(end or known, known):
        raise NightroundError("The period ends before it begins. Check --from, --to and --as-of.")
    if names := dict(map(read_names, bundles)):
        with open_ledger(path, "write", who) as ledger:
            for tag, each in names.items():
                ledger.keep_bundle(tag, each)
    with open_ledger(path) as ledger:
        fleet = fleet_report(ledger, as_of=known, visit_every=visit_every, first=start, last=end)
    writers = {
        out: page.report_page,
        devices: exports.devices_csv,
        history: exports.history_csv,
        episodes: exports.episodes_csv,
    }
    for target, writer in writers.items():
        if target:
            _write(target, writer(fleet))
    if blank:
        _write(blank, page.visit_sheet())
    if in_json:
        click.echo(json.dumps(exports.report_json(fleet)))
        return
    click.echo(wording.headline(fleet))
    click.echo("  " + "  ".join(f"{concern} {count:,}" for concern, count in fleet.counts.items()))
    click.echo(click.wrap_text(f"{wording.period_text(fleet)}: {wording.overview(fleet)}"))
    items = [(f"{each.action}: {each.subject}", each.evidence) for each in recommendations(fleet)]
    items += [
        (
            f"Finding {finding.name}: device {device.number}, {device.site}",
            wording.finding_text(fleet, finding),
        )
        for device in fleet.devices
        for finding in device.outstanding
    ]
    for heading, text in items[:ITEMS_ON_SCREEN]:
        click.echo(f"{heading}\n{click.wrap_text(text, initial_indent='  ', subsequent_indent='  ')}")
    if more := items[ITEMS_ON_SCREEN:]:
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
