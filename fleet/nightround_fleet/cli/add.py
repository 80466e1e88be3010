"""`nightround fleet add`."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from nightround.cli.decode import ask_for_code
from nightround.cli.progress import say
from nightround.errors import NightroundError
from nightround.report.code import decode
from nightround_fleet.cli.options import by_option, end_with, json_option, ledger_option
from nightround_fleet.dates import ORDERS, DateReader, in_words
from nightround_fleet.intake import Receipt, take_in
from nightround_fleet.ledger import open_ledger
from nightround_fleet.records import counted, required
from nightround_fleet.spreadsheet import Batch, read_visits, visit_of

TYPED = "typed"
FILE_ENDINGS = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xls", ".ods")


@click.command()
@click.argument("what", nargs=-1, metavar="[CODE | FILE...]")
@click.option("--date", "day", default="", metavar="DATE", help="The day of the visit, such as 2026-03-25.")
@click.option("--site", default="", metavar="NAME", help="The hospital or clinic.")
@click.option("--dates", "order", type=click.Choice(list(ORDERS)), help="How to read a date like 04/03/26.")
@by_option
@ledger_option
@json_option
def add(
    what: tuple[str, ...], day: str, site: str, order: str | None, who: str, path: Path, in_json: bool
) -> None:
    """Put paper codes into the ledger, typed or from CSV files.

    A file needs the columns code, date and site; --date and --site stand in where it has none. With
    no argument, it asks for one code. A code that is in the ledger already changes nothing. A row that
    cannot be read is named, the others are kept, and the exit status is 1.

    \b
    Example:
      nightround fleet add visits.csv
      nightround fleet add --date 2026-03-25 --site "St Mary" \\
          V7Z6-CJTW-F491-3MYZ-1Z2N-DXT2-GJN9-5041-NKVD-2F0S-0DGB-5D24
    """
    day = day and DateReader(order=order).read(day).isoformat()
    from_files = what == ("-",) or any(map(_is_file, what))
    batch = _from_files(what, day, site, order) if from_files else _typed(what, day, site, order)
    if not path.exists():
        say(f"Starting a new ledger, {path}")
    with open_ledger(path, "create", who) as ledger:
        receipts = take_in(ledger, batch.visits, revive=not from_files)
    if in_json:
        click.echo(json.dumps(_as_json(batch, receipts)))
        sys.exit(1 if batch.refusals else 0)
    lines = [line for receipt in receipts for line in _lines(receipt)]
    if lines or batch.notices:
        click.echo("\n".join(lines + batch.notices))
    counts = _counts(batch, receipts)
    rest = [
        f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count and name != "added"
    ]
    end_with(batch.refusals, ", ".join([f"{counted(counts['added'], 'code')} added", *rest]) + ".")


def _is_file(word: str) -> bool:
    return word.lower().endswith(FILE_ENDINGS) or (len(word) < 256 and Path(word).is_file())


def _from_files(names: Sequence[str], day: str, site: str, order: str | None) -> Batch:
    whole = Batch()
    for name in names:
        batch = read_visits(Path(name), day=day, site=site, order=order, say=say)
        whole.visits += batch.visits
        whole.refusals += batch.refusals
        whole.notices += [f"{Path(name).name}: {notice}" for notice in batch.notices]
    return whole


def _typed(words: Sequence[str], day: str, site: str, order: str | None) -> Batch:
    if words and not (day and site) and not sys.stdin.isatty():
        raise NightroundError("A typed code needs the visit's --date and --site. Give both.")
    copy = " ".join(words) or ask_for_code()
    decode(copy)  # before more questions are asked
    day = day or _ask("Date of the visit", lambda text: DateReader(order=order).read(text).isoformat())
    site = site or _ask("Site", lambda text: required(text, "site"))
    return Batch([visit_of(copy, day, site, TYPED)])


def _ask(question: str, read: Callable[[str], str]) -> str:
    while True:
        try:
            return read(click.prompt(question, err=True))
        except NightroundError as error:
            say(str(error))


def _lines(receipt: Receipt) -> Iterator[str]:
    """A file's ordinary rows pass in silence."""
    entry, is_typed = receipt.entry, receipt.source == TYPED
    remarks = [f"Corrected {each}." for each in receipt.corrections] + [flag.text for flag in receipt.flags]
    if receipt.void:
        remarks.append("That entry was voided, and stays so. To bring it back, type its code.")
    if remarks or is_typed:
        where = "" if is_typed else f"{receipt.source}: "
        alarms = f" ({entry.alarms.replace(' ', ', ')})" if entry.alarms else ""
        yield (
            f"{where}{'Entry' if receipt.added else 'Already entry'} {entry.id}, device {entry.device}, "
            f"{in_words(entry.visited)}, {entry.site}: {entry.level}{alarms}"
        )
        yield from (f"  {remark}" for remark in remarks)


def _counts(batch: Batch, receipts: Sequence[Receipt]) -> dict[str, int]:
    added = sum(receipt.added for receipt in receipts)
    return {
        "added": added,
        "already_there": len(receipts) - added,
        "corrected": sum(bool(receipt.corrections) for receipt in receipts),
        "flagged": sum(bool(receipt.flags) for receipt in receipts),
        "refused": len(batch.refusals),
    }


def _as_json(batch: Batch, receipts: Sequence[Receipt]) -> dict[str, Any]:
    entries = [
        {
            "source": receipt.source,
            "entry": receipt.entry.id,
            "added": receipt.added,
            "void": receipt.void,
            **{name: getattr(receipt.entry, name) for name in ("device", "visited", "site", "level", "code")},
            "corrections": [asdict(correction) for correction in receipt.corrections],
            "flags": [flag._asdict() for flag in receipt.flags],
        }
        for receipt in receipts
    ]
    refusals = [refusal._asdict() for refusal in batch.refusals]
    return {**_counts(batch, receipts), "entries": entries, "refusals": refusals, "notices": batch.notices}
