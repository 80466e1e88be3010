"""Puts visits into the ledger, each code once, and says what became of each."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nightround.report.code import Correction
from nightround_fleet.dates import in_words
from nightround_fleet.flags import Flag, Register, flags_of, with_previous
from nightround_fleet.ledger import Ledger
from nightround_fleet.records import Entry
from nightround_fleet.spreadsheet import Visit


@dataclass(slots=True)
class Receipt:
    source: str
    entry: Entry
    """The new one, or the one that holds this code already."""
    added: bool
    corrections: tuple[Correction, ...] = ()
    flags: list[Flag] = field(default_factory=list)
    void: bool = False


def take_in(ledger: Ledger, visits: Sequence[Visit], *, revive: bool) -> list[Receipt]:
    """Without `revive`, a visit that was voided stays so: its row is probably still in the spreadsheet."""
    voided = ledger.voided()
    earlier = ledger.entries({visit.draft.device for visit in visits})
    standing = {entry.code: entry for entry in earlier if entry.id not in voided}
    struck = {} if revive else {_identity(entry): entry for entry in earlier if entry.id in voided}
    receipts = []
    for draft, corrections, note in visits:
        if entry := struck.get(_identity(draft)):
            receipts.append(Receipt(draft.source, entry, added=False, void=True))
        elif entry := standing.get(draft.code):
            receipts.append(Receipt(draft.source, entry, added=False, flags=_repeat_flags(draft, entry)))
        else:
            standing[draft.code] = entry = ledger.append(draft)
            receipts.append(Receipt(draft.source, entry, added=True, corrections=corrections))
            if note:
                ledger.remark(entry.id, "note", note)
    _flag_new_entries(receipts, list(standing.values()), Register(ledger.registrations()))
    return receipts


def _identity(entry: Entry) -> tuple[str, str, str]:
    return entry.code, entry.visited, entry.site.casefold()


def _repeat_flags(draft: Entry, entry: Entry) -> list[Flag]:
    if _identity(draft) == _identity(entry):
        return []
    text = (
        f'Stale serial: the same code is entry {entry.id}, from {in_words(entry.visited)} at "{entry.site}". '
        "An old sheet was copied, or the device has seen nothing since. If that entry is wrong, void it."
    )
    return [Flag("stale", text)]


def _flag_new_entries(receipts: Sequence[Receipt], standing: list[Entry], register: Register) -> None:
    new = {receipt.entry.id: receipt for receipt in receipts if receipt.added}
    standing.sort(key=lambda entry: (entry.device, entry.visited, entry.serial, entry.id))
    for previous, entry in with_previous(standing):
        if entry.id in new:
            new[entry.id].flags += flags_of(entry, previous, register)
        elif previous and previous.id in new:  # a visit entered late can make the next one stale
            later = flags_of(entry, previous, register)
            new[previous.id].flags += [flag for flag in later if flag.kind == "stale"]
