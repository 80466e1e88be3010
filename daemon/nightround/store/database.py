"""The SQLite file. Each save is one transaction, so a power cut leaves the state before it or after it."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count, groupby
from pathlib import Path

from sqlite_utils import Database

from nightround.bundle.manifest import Manifest
from nightround.engine.engine import ClosedPool
from nightround.engine.snapshot import Snapshot
from nightround.errors import NightroundError
from nightround.stats.tally import merge
from nightround.store import rows, schema
from nightround.store.rows import Device
from nightround.stored import today

DATABASE_FILE = "nightround.db"
JOURNAL_SUFFIX = "-journal"
DAMAGED_INFIX = ".damaged-"
OWNER_ONLY = 0o600
POOLS_KEPT_APART = 500  # in each cohort: 110 days at 50 sessions a day
POOLS_IN_A_MERGED_ROW = 100

# No write-ahead log and no kept journal: both would leave earlier versions of the open pool lying about.
PRAGMAS = ("journal_mode = DELETE", "secure_delete = ON", "synchronous = EXTRA", "temp_store = MEMORY")
CACHE_KIB = 200  # a save touches few pages, and the default would keep 2 MB of history in memory
DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class StoreError(NightroundError):
    """The database cannot be used just now. The next call opens it afresh."""


class Store:
    """One bundle's series in the database. The series of other bundles stay as they are."""

    def __init__(self, state: Path, manifest: Manifest) -> None:
        self.path = state / DATABASE_FILE
        self.set_aside: list[Path] = []
        """Damaged files that were moved out of the way, until the caller has reported them."""
        self._manifest = manifest
        self._db: Database | None = None

    def load(self) -> tuple[Device | None, Snapshot | None]:
        with self._transaction() as db:
            return self._read(db)

    def save(
        self, device: Device, snapshot: Snapshot, pools: Iterable[ClosedPool], batches: Iterable[str] = ()
    ) -> None:
        with self._transaction() as db:
            db.table("device").upsert({"id": 1, **device.model_dump()}, pk="id")
            series = self._write_series(db, snapshot)
            day = today()
            places = (
                {"series": series, "cohort": cohort, "first": number, "last": number, "day": day}
                | rows.tally_columns(tally)
                for cohort, number, tally in pools
            )
            # Replacing, because a commit that reported failure may yet have reached the disk.
            db.table("pools").insert_all(places, replace=True)
            fingerprints = ({"series": series, "fingerprint": batch} for batch in batches)
            db.table("outcome_batches").insert_all(fingerprints, replace=True)

    def has_batch(self, fingerprint: str) -> bool:
        with self._transaction() as db:
            place = [self._series(db), fingerprint]
            return db.table("outcome_batches").count_where("series = ? AND fingerprint = ?", place) > 0

    def merge_old_pools(self) -> None:
        """Bounds the file's growth. Every session stays in the history, in a coarser row."""
        with self._transaction() as db:
            latest = db.execute("SELECT series, cohort, max(last) FROM pools GROUP BY series, cohort")
            for series, cohort, newest in latest.fetchall():
                blocks = (newest - POOLS_KEPT_APART) // POOLS_IN_A_MERGED_ROW
                _merge_up_to(db, series, cohort, blocks * POOLS_IN_A_MERGED_ROW)

    def close(self) -> None:
        db, self._db = self._db, None
        if db:
            db.close()

    @contextmanager
    def _transaction(self) -> Iterator[Database]:
        try:
            db = self._db or self._open()
            with db.atomic():
                yield db
        except (sqlite3.Error, OSError, ValueError) as error:
            self.close()
            raise StoreError(
                f"{self.path} cannot be used ({error}). Check that its disk has room and can be written to."
            ) from None

    def _open(self) -> Database:
        if not self._is_sound(db := self._connect()):
            self._put_aside()
            db = self._connect()
        self._prepare(db)
        return db

    def _prepare(self, db: Database) -> None:
        self.path.chmod(OWNER_ONLY)  # a restored backup may have come with wider permissions
        if not db.table_names():
            db.execute("PRAGMA auto_vacuum = FULL")  # no free pages, where a cut-off save could linger
        for pragma in (*PRAGMAS, f"cache_size = -{CACHE_KIB}"):
            db.execute(f"PRAGMA {pragma}")
        schema.migrate(db)

    def _connect(self) -> Database:
        self.close()
        self._db = Database(self.path, execute_plugins=False)
        return self._db

    def _is_sound(self, db: Database) -> bool:
        try:
            if not db.table_names():
                return True
            if db.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
                return False
            self._refuse_newer(db)
            self._prepare(db)
            self._read(db)
            tables = {table.name: set(table.columns_dict) for table in db.tables}
            whole = all(tables.get(name) == set(columns) for name, columns in schema.MEANINGS.items())
            return whole and db.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
        except ValueError:
            return False
        except sqlite3.DatabaseError as error:
            # Text that does not decode has no code. A full or failing disk is no reason to give up a file.
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in DAMAGE_CODES:
                return False
            raise

    def _refuse_newer(self, db: Database) -> None:
        if (version := schema.version_of(db)) > len(schema.MIGRATIONS):
            self.close()
            raise StoreError(
                f"{self.path} comes from a newer release of Nightround (format {version}; this one reads up "
                f"to {len(schema.MIGRATIONS)}). It was left untouched. Install that release again."
            )

    def _put_aside(self) -> None:
        self.close()
        names = (Path(f"{self.path}{DAMAGED_INFIX}{number}") for number in count(1))
        aside = next(name for name in names if not name.exists())
        if (journal := Path(f"{self.path}{JOURNAL_SUFFIX}")).exists():
            journal.rename(f"{aside}{JOURNAL_SUFFIX}")
        self.set_aside.append(self.path.rename(aside))

    def _read(self, db: Database) -> tuple[Device | None, Snapshot | None]:
        device = next(db.table("device").rows_where(select=", ".join(Device.model_fields)), None)
        series = next(db.table("series").rows_where("bundle = ?", [self._manifest.digest]), None)
        snapshot = rows.read_snapshot(series) if series else None
        return Device.model_validate(device) if device else None, snapshot

    def _series(self, db: Database) -> int | None:
        found = db.execute("SELECT id FROM series WHERE bundle = ?", [self._manifest.digest]).fetchone()
        return found[0] if found else None

    def _write_series(self, db: Database, snapshot: Snapshot) -> int | None:
        columns = rows.snapshot_columns(snapshot)
        if series := self._series(db):
            db.table("series").update(series, columns)
            return series
        manifest = self._manifest
        identity = {"bundle": manifest.digest, "model": manifest.name, "cells": rows.cells_column(manifest)}
        db.table("series").insert({**identity, "first_day": today(), **columns})
        return self._series(db)


def _merge_up_to(db: Database, series: int, cohort: int, last: int) -> None:
    pools = db.table("pools")
    unmerged = "series = ? AND cohort = ? AND first = last AND first BETWEEN ? AND ?"
    old = list(pools.rows_where(unmerged, [series, cohort, 1, last], order_by="first"))
    for _, run in groupby(old, lambda row: (row["first"] - 1) // POOLS_IN_A_MERGED_ROW):
        block = list(run)
        pools.delete_where(unmerged, [series, cohort, block[0]["first"], block[-1]["last"]])
        merged = rows.tally_columns(merge(map(rows.read_tally, block)))
        pools.insert({**block[-1], "first": block[0]["first"], **merged})
