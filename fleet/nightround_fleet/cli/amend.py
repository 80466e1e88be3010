"""`nightround fleet log`, `void` and `note`."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import click

from nightround_fleet.cli.options import DEVICE, by_option, json_option, ledger_option
from nightround_fleet.dates import in_words
from nightround_fleet.flags import Flag, Register, flags_of, with_previous
from nightround_fleet.ledger import open_ledger
from nightround_fleet.records import Entry, Remark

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


def _remark(path: Path, who: str, number: int, kind: Literal["void", "note"], why: str) -> str:
    """Spells the entry out, so that a mistyped number is noticed."""
    with open_ledger(path, "write", who) as ledger:
        entry = ledger.remark(number, kind, why)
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
    register, standing = Register(registrations), (entry for entry in entries if entry.id not in voided)
    flags = {entry.id: flags_of(entry, previous, register) for previous, entry in with_previous(standing)}
    registrations = [each for each in registrations if device in (None, each.device)]
    if in_json:
        rows = [
            entry._asdict()
            | {
                "void": entry.id in voided,
                "flags": [flag._asdict() for flag in flags.get(entry.id, ())],
                "remarks": [remark._asdict() for remark in remarks.get(entry.id, ())],
            }
            for entry in entries
        ]
        click.echo(json.dumps({"entries": rows, "register": [each._asdict() for each in registrations]}))
        return
    lines = [f"{'entry':>7} {'device':>7}  {'visited':<10} {'serial':>7}  {'level':<7}  site"]
    for entry in entries:
        lines += _lines(entry, flags.get(entry.id, ()), remarks.get(entry.id, ()), entry.id in voided)
    for each in registrations:
        what = f"assigned to {each.site}" if each.kind == "assign" else f"retired: {each.why}"
        lines.append(f"Device {each.device} {what} ({each.who}, {each.at})")
    click.echo("\n".join(lines) if lines[1:] else "The ledger holds nothing about that.")


def _lines(entry: Entry, flags: Sequence[Flag], remarks: Sequence[Remark], is_void: bool) -> Iterator[str]:
    level = "void" if is_void else entry.level
    yield f"{entry.id:>7} {entry.device:>7}  {entry.visited} {entry.serial:>7}  {level:<7}  {entry.site}"
    details = [
        entry.code,
        f"added by {entry.who}, {entry.at} ({entry.source})",
        *(flag.text for flag in flags),
        *(f"{remark.kind} by {remark.who}, {remark.at}: {remark.why}" for remark in remarks),
    ]
    yield from (f"{'':17}{detail}" for detail in details)
