"""Puts visits into the ledger, each once, and says what became of each."""

from collections.abc import Sequence
from dataclasses import dataclass

from nightround.report.code import Correction
from nightround_fleet.flags import Flag, FlagKind, flags_of
from nightround_fleet.intervals import intervals_of
from nightround_fleet.ledger import Ledger
from nightround_fleet.records import Entry
from nightround_fleet.register import Register, plain
from nightround_fleet.spreadsheet import Visit


@dataclass(slots=True)
class VisitOutcome:
    source: str
    entry: Entry
    """The new one, or the one that holds this visit already."""
    added: bool
    corrections: tuple[Correction, ...] = ()
    flags: Sequence[Flag] = ()
    void: bool = False


def take_in(ledger: Ledger, visits: Sequence[Visit], *, revive: bool) -> list[VisitOutcome]:
    """Without `revive`, a visit that was voided stays so: its row is probably still in the spreadsheet."""
    voided = ledger.voided()
    earlier = ledger.entries({visit.draft.device for visit in visits})
    standing = {_visit(entry): entry for entry in earlier if entry.id not in voided}
    struck = {} if revive else {_row(entry): entry for entry in earlier if entry.id in voided}
    outcomes, notes = [], []
    for draft, note in visits:
        if struck and (entry := struck.get(_row(draft))):
            outcomes.append(VisitOutcome(draft.source, entry, added=False, void=True))
        elif (entry := standing.setdefault(_visit(draft), draft)) is not draft:
            outcomes.append(VisitOutcome(draft.source, entry, added=False, flags=_repeat_flags(draft, entry)))
        else:
            outcomes.append(VisitOutcome(draft.source, draft, True, draft.decoded.corrections))
            notes += [(draft, note)] if note else []
    ledger.append([outcome.entry for outcome in outcomes if outcome.added])
    for entry, note in notes:
        ledger.remark(entry.id, "note", note)
    _flag_new_entries(outcomes, list(standing.values()), ledger.register())
    return outcomes


def _visit(entry: Entry) -> tuple[str, ...]:
    """The same code on another day is another visit. Only devices with no number can share one."""
    return (entry.decoded.code, entry.visited) if entry.device else _row(entry)


def _row(entry: Entry) -> tuple[str, ...]:
    return entry.decoded.code, entry.visited, plain(entry.site)


def _repeat_flags(draft: Entry, entry: Entry) -> list[Flag]:
    if _row(draft) == _row(entry):
        return []
    text = (
        f'Another site: this visit is entered under "{entry.site}". If that is wrong, void entry {entry.id}.'
    )
    return [Flag(FlagKind.MOVED, text)]


def _flag_new_entries(outcomes: Sequence[VisitOutcome], standing: list[Entry], register: Register) -> None:
    new = {outcome.entry: outcome for outcome in outcomes if outcome.added}
    for intervals in intervals_of(standing, register):
        for interval in intervals:
            if outcome := new.get(interval.entry):
                outcome.flags = flags_of(interval, register)
            elif interval.since in new:  # a visit entered late can make the next one stale
                stale = [flag for flag in flags_of(interval, register) if flag.kind is FlagKind.STALE]
                new[interval.since].flags = [*new[interval.since].flags, *stale]
