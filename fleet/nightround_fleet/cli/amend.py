"""`nightround fleet log`, `void`, `note` and `investigated`."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import click

from nightround.errors import NightroundError
from nightround_fleet.cli.options import DEVICE, by_option, json_option, ledger_option
from nightround_fleet.dates import in_words
from nightround_fleet.flags import Flag, flags_of
from nightround_fleet.intervals import intervals_of
from nightround_fleet.ledger import open_ledger
from nightround_fleet.records import Entry, Remark, entry_row

entry_argument = click.argument("entry", type=click.IntRange(1, 2**53))


@click.command()
@entry_argument
@click.option("--why", required=True, help="What is wrong with it.")
@by_option
@ledger_option
def void(entry: int, why: str, who: str, path: Path) -> None:
    """Strike a wrong entry out of the reports.

    It stays in the ledger, with who voided it, when and why. Its code can then be added again, with
    the right date and site.

    \b
    Example:
      nightround fleet void 17 --why "Entered under the wrong site"
    """
    click.echo(f"Voided {_remark(path, who, entry, 'void', why)}.")


@click.command()
@entry_argument
@click.option("--why", required=True, help="The note.")
@by_option
@ledger_option
def note(entry: int, why: str, who: str, path: Path) -> None:
    """Add a note to an entry.

    \b
    Example:
      nightround fleet note 17 --why "Thermometer replaced, ticket 4411"
    """
    click.echo(f"Noted on {_remark(path, who, entry, 'note', why)}.")


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="FINDING...")
@click.option("--cause", required=True, help="What the investigation found.")
@click.option("--action", required=True, help="What was done about it.")
@by_option
@ledger_option
def investigated(names: tuple[str, ...], cause: str, action: str, who: str, path: Path) -> None:
    """Record a finding as investigated. It stays so until it gets worse.

    The report gives each episode and each flag a name, such as 17-episode2 or 31-replaced.

    \b
    Example:
      nightround fleet investigated 17-episode2 --cause "Thermometer set to Fahrenheit" \\
          --action "Reset; 110 patients reviewed"
    """
    from nightround_fleet.findings import findings_of  # slow to import

    said = []
    with open_ledger(path, "write", who) as ledger:
        voided, register = ledger.voided(), ledger.register()
        for name in map(str.lower, names):
            if not (number := re.fullmatch(r"(\d{1,15})-\w+", name)):
                raise NightroundError(
                    f"{name[:60]!r} names no finding. The report has names like 17-episode2."
                )
            entry = ledger.entry(int(number[1]))
            standing = [each for each in ledger.entries([entry.device]) if each.id not in voided]
            findings = [
                each for own in intervals_of(standing, register) for each in findings_of(own, register, {})
            ]
            if not (finding := next((each for each in findings if name in each.names), None)):
                known = ", ".join(each.name for each in findings) or "none"
                raise NightroundError(
                    f"There is no finding {name}. Those of device {entry.device} are: {known}."
                )
            ledger.investigate(name, finding.severity, cause, action)
            said.append(f"Investigated {name}: device {entry.device}, from {in_words(finding.began)}.")
    click.echo("\n".join(said))


def _remark(path: Path, who: str, number: int, kind: Literal["void", "note"], why: str) -> str:
    """Spells the entry out, so that a mistyped number is noticed."""
    with open_ledger(path, "write", who) as ledger:
        entry = ledger.entry(number)
        ledger.remark(number, kind, why)
    return f"entry {number}: device {entry.device}, {in_words(entry.visited)}, {entry.site}"


@click.command()
@click.argument("device", type=DEVICE, required=False)
@ledger_option
@json_option
def log(device: int | None, path: Path, in_json: bool) -> None:
    """List all that the ledger holds, or all about one device.

    \b
    Example:
      nightround fleet log 1042
    """
    with open_ledger(path) as ledger:
        entries = ledger.entries(None if device is None else [device])
        remarks, voided, registrations = ledger.remarks(), ledger.voided(), ledger.registrations()
        register, numbers = ledger.register(), {entry.id for entry in entries}
        investigations = [
            each for each in ledger.investigations() if int(each.finding.split("-")[0]) in numbers
        ]
        missed = [each for each in ledger.missed_visits() if device in (None, each.device)]
    histories = intervals_of((entry for entry in entries if entry.id not in voided), register)
    flags = {each.entry.id: flags_of(each, register) for intervals in histories for each in intervals}
    registrations = [each for each in registrations if device in (None, each.device)]
    if in_json:
        rows = [
            entry_row(entry)
            | {
                "void": entry.id in voided,
                "flags": [flag._asdict() for flag in flags.get(entry.id, ())],
                "remarks": [remark._asdict() for remark in remarks.get(entry.id, ())],
            }
            for entry in entries
        ]
        others: dict[str, Sequence[Any]] = {
            "register": registrations,
            "investigations": investigations,
            "missed_visits": missed,
        }
        tables = {name: [each._asdict() for each in table] for name, table in others.items()}
        click.echo(json.dumps({"entries": rows, **tables}))
        return
    lines = [f"{'entry':>7} {'device':>7}  {'visited':<10} {'serial':>7}  {'level':<7}  site"]
    for entry in entries:
        lines += _lines(entry, flags.get(entry.id, ()), remarks.get(entry.id, ()), entry.id in voided)
    for each in registrations:
        what = f"assigned to {each.site}" if each.kind == "assign" else f"retired: {each.why}"
        lines.append(f"Device {each.device} {what} ({each.who}, {each.at})")
    lines += [
        f"{each.finding} investigated ({each.who}, {each.at}): {each.cause}; {each.action}"
        for each in investigations
    ]
    lines += [f"Missed visit on {each.visited} at {each.site}: {each.why}" for each in missed]
    click.echo("\n".join(lines) if lines[1:] else "The ledger holds nothing about that.")


def _lines(entry: Entry, flags: Sequence[Flag], remarks: Sequence[Remark], is_void: bool) -> Iterator[str]:
    level, serial = "void" if is_void else entry.reading.level, entry.reading.serial
    yield f"{entry.id:>7} {entry.device:>7}  {entry.visited} {serial:>7}  {level:<7}  {entry.site}"
    details = [
        entry.decoded.code,
        f"added by {entry.who}, {entry.at} ({entry.source})",
        *(flag.text for flag in flags),
        *(f"{remark.kind} by {remark.who}, {remark.at}: {remark.why}" for remark in remarks),
    ]
    yield from (f"{'':17}{detail}" for detail in details)
