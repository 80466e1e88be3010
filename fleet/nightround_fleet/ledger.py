"""The ledger: a SQLite file to which rows are only ever added."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from nightround.errors import NightroundError
from nightround_fleet import schema
from nightround_fleet.records import MAX_REMARK, Entry, Registration, Remark, required

Mode = Literal["read", "write", "create"]
WAIT_FOR_OTHERS_SECONDS = 60


class Ledger:
    """Use it through `open_ledger`. `who` signs all that is written."""

    def __init__(self, db: sqlite3.Connection, who: str) -> None:
        self._db = db
        self._signature = who, datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def entries(self, devices: Iterable[int] | None = None) -> list[Entry]:
        """Voided ones too. Each device's come together, in the order of its visits."""
        query = "SELECT * FROM entries {} ORDER BY device, visited, serial, id"
        if devices is None:
            return list(map(Entry._make, self._db.execute(query.format(""))))
        query = query.format("WHERE device = ?")
        return [Entry._make(row) for device in sorted(devices) for row in self._db.execute(query, [device])]

    def remarks(self) -> dict[int, list[Remark]]:
        """By the entry that they are about."""
        remarks = defaultdict(list)
        for remark in map(Remark._make, self._db.execute("SELECT * FROM remarks ORDER BY id")):
            remarks[remark.entry].append(remark)
        return dict(remarks)

    def voided(self) -> set[int]:
        return {entry for (entry,) in self._db.execute("SELECT entry FROM remarks WHERE kind = 'void'")}

    def registrations(self) -> list[Registration]:
        return list(map(Registration._make, self._db.execute("SELECT * FROM register ORDER BY id")))

    def append(self, draft: Entry) -> Entry:
        _id, _who, _at, *content = draft
        return Entry._make([self._insert("entries", content), *self._signature, *content])

    def remark(self, number: int, kind: Literal["void", "note"], why: str) -> Entry:
        if not (row := self._db.execute("SELECT * FROM entries WHERE id = ?", [number]).fetchone()):
            raise NightroundError(f"There is no entry {number}. `nightround fleet log` lists the entries.")
        if kind == "void" and number in self.voided():
            raise NightroundError(f"Entry {number} is void already. To bring its code back, add it again.")
        self._insert("remarks", [number, kind, required(why, "reason", MAX_REMARK)])
        return Entry._make(row)

    def register(self, device: int, kind: Literal["assign", "retire"], site: str, why: str = "") -> None:
        self._insert("register", [device, kind, site, why])

    def _insert(self, table: str, values: Sequence[object]) -> int:
        query = f"INSERT INTO {table} VALUES (NULL, ?, ?{', ?' * len(values)})"
        return self._db.execute(query, [*self._signature, *values]).lastrowid or 0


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
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if application != schema.APPLICATION_ID and db.execute("SELECT 1 FROM sqlite_master").fetchone():
        raise NightroundError(f"{path} is another program's database. Name the ledger with --ledger.")
    if version > len(schema.MIGRATIONS):
        raise NightroundError(
            f"{path} comes from a newer release of Nightround (format {version}; this one reads up to "
            f"{len(schema.MIGRATIONS)}). It was left untouched. Upgrade Nightround."
        )
    for reached, statements in enumerate(schema.MIGRATIONS[version:], version + 1):
        for statement in (*statements, f"PRAGMA user_version = {reached}"):
            db.execute(statement)
