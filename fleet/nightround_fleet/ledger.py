"""The ledger: a SQLite file to which rows are only ever added."""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from nightround.errors import NightroundError
from nightround.report.code import decode
from nightround.report.code.describe import Names
from nightround.store.migrations import migrate, refuse_newer
from nightround_fleet import schema
from nightround_fleet.records import (
    MAX_REMARK,
    Entry,
    Investigation,
    MissedVisit,
    Registration,
    Remark,
    required,
)
from nightround_fleet.register import Register

Mode = Literal["read", "write", "create"]
WAIT_FOR_OTHERS_SECONDS = 60
_VOIDED = "SELECT entry FROM remarks WHERE kind = 'void'"


class Ledger:
    """Use it through `open_ledger`. `who` signs all that is written."""

    def __init__(self, db: sqlite3.Connection, who: str) -> None:
        self._db = db
        self._signature = who, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def entries(self, devices: Iterable[int] | None = None) -> list[Entry]:
        """Voided ones too, by device and day."""
        if devices is None:
            return self._entries("1")
        return [entry for device in sorted(devices) for entry in self._entries("device = ?", device)]

    def entry(self, number: int) -> Entry:
        if not (found := self._entries("id = ?", number)):
            raise NightroundError(f"There is no entry {number}. `nightround fleet log` lists the entries.")
        return found[0]

    def register(self, until: str = "9999") -> Register:
        """As it stood at the end of that day."""
        query = (
            f"SELECT site, count(*) FROM entries WHERE id NOT IN ({_VOIDED}) GROUP BY site ORDER BY min(id)"
        )
        registrations = (each for each in self.registrations() if each.at[:10] <= until)
        return Register(registrations, Counter(dict(self._db.execute(query))))

    def remarks(self) -> dict[int, list[Remark]]:
        """By the entry that they are about."""
        remarks = defaultdict(list)
        for remark in map(Remark._make, self._db.execute("SELECT * FROM remarks ORDER BY id")):
            remarks[remark.entry].append(remark)
        return dict(remarks)

    def voided(self) -> set[int]:
        return {entry for (entry,) in self._db.execute(_VOIDED)}

    def registrations(self) -> list[Registration]:
        return list(map(Registration._make, self._db.execute("SELECT * FROM register ORDER BY id")))

    def investigations(self) -> list[Investigation]:
        return list(map(Investigation._make, self._db.execute("SELECT * FROM investigations ORDER BY id")))

    def missed_visits(self) -> list[MissedVisit]:
        query = "SELECT visited, site, device, why FROM missed_visits ORDER BY visited, id"
        return list(map(MissedVisit._make, self._db.execute(query)))

    def bundles(self) -> dict[str, Names]:
        """By tag."""
        rows = self._db.execute("SELECT tag, names FROM bundles ORDER BY id")
        return {tag: Names(**json.loads(names)) for tag, names in rows}

    def append(self, entries: Sequence[Entry]) -> None:
        """Numbers and signs them."""
        (last,) = self._db.execute("SELECT coalesce(max(id), 0) FROM entries").fetchone()
        rows = []
        for number, each in enumerate(entries, last + 1):
            each.id, (each.who, each.at) = number, self._signature
            visit = each.source, each.written, each.visited, each.site, each.decoded.code, each.device
            rows.append((number, *self._signature, *visit))
        self._db.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def remark(self, number: int, kind: Literal["void", "note"], why: str) -> None:
        if kind == "void" and number in self.voided():
            raise NightroundError(f"Entry {number} is void already. To bring its code back, add it again.")
        self._insert("remarks", number, kind, required(why, "reason", MAX_REMARK))

    def record(self, device: int, kind: Literal["assign", "retire"], site: str, why: str = "") -> None:
        self._insert("register", device, kind, site, why)

    def investigate(self, finding: str, severity: Sequence[float], cause: str, action: str) -> None:
        texts = required(cause, "cause", MAX_REMARK), required(action, "action", MAX_REMARK)
        self._insert("investigations", finding, json.dumps(severity), *texts)

    def miss(self, visits: Iterable[MissedVisit]) -> None:
        known = set(self.missed_visits())
        for visit in dict.fromkeys(visits):
            if visit not in known:
                self._insert("missed_visits", *visit)

    def keep_bundle(self, tag: str, names: Names) -> None:
        kept, text = self.bundles().get(tag), json.dumps(asdict(names))
        if not kept or json.dumps(asdict(kept)) != text:
            self._insert("bundles", tag, text)

    def _entries(self, where: str, *values: int) -> list[Entry]:
        columns = "code, visited, site, source, written, id, who, at"
        query = f"SELECT {columns} FROM entries WHERE {where} ORDER BY device, visited, id"
        return [Entry(decode(code), *rest) for code, *rest in self._db.execute(query, values)]

    def _insert(self, table: str, *values: object) -> None:
        query = f"INSERT INTO {table} VALUES (NULL, ?, ?{', ?' * len(values)})"
        self._db.execute(query, [*self._signature, *values])


@contextmanager
def open_ledger(path: Path, mode: Mode = "read", who: str = "") -> Iterator[Ledger]:
    """One transaction: all that the block writes is kept, or none of it."""
    if mode != "create" and not path.exists():
        raise NightroundError(
            f"There is no ledger at {path}. Name it with --ledger, or start one with `nightround fleet add`."
        )
    signer = "" if mode == "read" else required(who, "name after --by")
    try:
        with closing(sqlite3.connect(path, timeout=WAIT_FOR_OTHERS_SECONDS, isolation_level=None)) as db, db:
            db.execute("BEGIN" if mode == "read" else "BEGIN IMMEDIATE")
            _migrate(db, path)
            yield Ledger(db, signer)
    except sqlite3.Error as error:
        raise NightroundError(
            f"{path} cannot be used as a ledger: {error}. Nothing was changed. Check the path, that the "
            "file and its folder can be written to, and that no other program holds it."
        ) from None


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    (application,) = db.execute("PRAGMA application_id").fetchone()
    if application != schema.APPLICATION_ID and db.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise NightroundError(f"{path} is another program's database. Name the ledger with --ledger.")
    refuse_newer(db, schema.MIGRATIONS, path)
    migrate(db, schema.MIGRATIONS)
