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
from nightround_fleet.intake import VisitOutcome, take_in
from nightround_fleet.ledger import open_ledger
from nightround_fleet.records import counted, required
from nightround_fleet.spreadsheet import SheetContents, read_visits, visit_of

TYPED = "typed"
FILE_ENDINGS = (".csv", ".tsv", ".txt", ".gz", ".xlsx", ".xlsm", ".xls", ".ods")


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
    """Put paper codes into the ledger, typed or from spreadsheets (.xlsx or CSV).

    A file needs the columns code, date and site; --date and --site stand in where it has none. With
    no argument, it asks for one code. A visit that is in the ledger already changes nothing. A row such as
    "no access" is kept as a missed visit. One that cannot be read is named, the others are kept, and the
    exit status is 1.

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
        outcomes = take_in(ledger, batch.visits, revive=not from_files)
        ledger.miss(batch.missed)
    if in_json:
        click.echo(json.dumps(_as_json(batch, outcomes)))
        sys.exit(1 if batch.refusals else 0)
    lines = [line for outcome in outcomes for line in _lines(outcome)]
    if lines or batch.notices:
        click.echo("\n".join(lines + batch.notices))
    counts = _counts(batch, outcomes)
    rest = [
        f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items() if count and name != "added"
    ]
    end_with(batch.refusals, ", ".join([f"{counted(counts['added'], 'code')} added", *rest]) + ".")


def _is_file(word: str) -> bool:
    return word.lower().endswith(FILE_ENDINGS) or (len(word) < 256 and Path(word).is_file())


def _from_files(names: Sequence[str], day: str, site: str, order: str | None) -> SheetContents:
    batch = SheetContents()
    for name in names:
        read_visits(Path(name), batch, day=day, site=site, order=order, say=say)
    return batch


def _typed(words: Sequence[str], day: str, site: str, order: str | None) -> SheetContents:
    if words and not (day and site) and not sys.stdin.isatty():
        raise NightroundError("A typed code needs the visit's --date and --site. Give both.")
    copy = " ".join(words) or ask_for_code()
    decode(copy)  # before more questions are asked
    day = day or _ask("Date of the visit", lambda text: DateReader(order=order).read(text).isoformat())
    site = site or _ask("Site", lambda text: required(text, "site"))
    return SheetContents([visit_of(copy, day, site, TYPED)])


def _ask(question: str, read: Callable[[str], str]) -> str:
    while True:
        try:
            return read(click.prompt(question, err=True))
        except NightroundError as error:
            say(str(error))


def _lines(outcome: VisitOutcome) -> Iterator[str]:
    """A file's ordinary rows pass in silence."""
    entry, is_typed = outcome.entry, outcome.source == TYPED
    if not (is_typed or outcome.corrections or outcome.flags or outcome.void):
        return
    remarks = [f"Corrected {each}." for each in outcome.corrections] + [flag.text for flag in outcome.flags]
    if outcome.void:
        remarks.append("That entry was voided, and stays so. To bring it back, type its code.")
    where, reading = "" if is_typed else f"{outcome.source}: ", entry.reading
    alarms = f" ({', '.join(reading.alarms)})" if reading.alarms else ""
    yield (
        f"{where}{'Entry' if outcome.added else 'Already entry'} {entry.id}, device {entry.device}, "
        f"{in_words(entry.visited)}, {entry.site}: {reading.level}{alarms}"
    )
    yield from (f"  {remark}" for remark in remarks)


def _counts(batch: SheetContents, outcomes: Sequence[VisitOutcome]) -> dict[str, int]:
    added = sum(outcome.added for outcome in outcomes)
    return {
        "added": added,
        "already_there": len(outcomes) - added,
        "corrected": sum(bool(outcome.corrections) for outcome in outcomes),
        "flagged": sum(bool(outcome.flags) for outcome in outcomes),
        "missed": len(batch.missed),
        "refused": len(batch.refusals),
    }


def _as_json(batch: SheetContents, outcomes: Sequence[VisitOutcome]) -> dict[str, Any]:
    entries = [
        {
            "source": outcome.source,
            "entry": outcome.entry.id,
            "added": outcome.added,
            "void": outcome.void,
            **{name: getattr(outcome.entry, name) for name in ("device", "visited", "site")},
            "level": outcome.entry.reading.level,
            "code": outcome.entry.decoded.code,
            "corrections": [asdict(correction) for correction in outcome.corrections],
            "flags": [flag._asdict() for flag in outcome.flags],
        }
        for outcome in outcomes
    ]
    refusals = [refusal._asdict() for refusal in batch.refusals]
    return {**_counts(batch, outcomes), "entries": entries, "refusals": refusals, "notices": batch.notices}
