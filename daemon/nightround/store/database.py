"""The SQLite file. Each save is one transaction, so a power cut leaves the state before it or after it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count, groupby
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from nightround.bundle.manifest import Manifest
from nightround.engine.snapshot import Snapshot, StoredPool
from nightround.errors import NightroundError
from nightround.store import format1, migrations, rows, schema
from nightround.store.rows import DeviceRecord
from nightround.stored import today

DATABASE_FILE = "nightround.db"
JOURNAL_SUFFIX = "-journal"
DAMAGED_INFIX = ".damaged-"
OWNER_ONLY = 0o600
POOLS_KEPT_APART = 500  # in each cohort: 110 days at 50 sessions a day
POOLS_IN_A_MERGED_ROW = 100

# No write-ahead log, which another account could not read, and no kept journal for `audit` to explain.
PRAGMAS = ("journal_mode = DELETE", "secure_delete = ON", "synchronous = EXTRA", "temp_store = MEMORY")
CACHE_KIB = 200  # a save touches few pages, and the default would keep 2 MB of history in memory
DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class StoreError(NightroundError):
    """The database cannot be used just now. The next call opens it afresh."""


class Saved(NamedTuple):
    device: DeviceRecord | None
    snapshot: Snapshot | None
    other_bundle: Snapshot | None
    """That of the bundle last in use, if it is not this one."""


class PoolRow(NamedTuple):
    cohort: int
    number: int
    pool: StoredPool


class Store:
    """One bundle's series in the database. The series of other bundles stay as they are."""

    def __init__(self, state: Path, manifest: Manifest) -> None:
        self.path = state / DATABASE_FILE
        self.set_aside: list[Path] = []
        """Damaged files that were moved out of the way, until the caller has reported them."""
        self._manifest = manifest
        self._db: Database | None = None

    def load(self) -> Saved:
        with self._transaction() as db:
            return self._read(db)

    def save(
        self,
        device: DeviceRecord,
        snapshot: Snapshot,
        meanings: dict[str, str],
        pools: Iterable[PoolRow] = (),
        batches: Iterable[str] = (),
    ) -> None:
        """`meanings` let the sums be read, and audited, long after their bundle is gone."""
        with self._transaction() as db:
            db.table("device").upsert({"id": 1, **rows.checked_columns(device, "record")}, pk="id")
            series = self._write_series(db, snapshot, meanings)
            day = today()
            places = (
                {"series": series, "cohort": cohort, "first": number, "last": number, "day": day}
                | rows.pool_columns(pool)
                for cohort, number, pool in pools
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
        with db.atomic():
            if migrations.format_of(db.conn) == 1:
                format1.convert(db, self._manifest, lambda: migrations.migrate(db.conn, schema.MIGRATIONS))
            migrations.migrate(db.conn, schema.MIGRATIONS)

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
            migrations.refuse_newer(db.conn, schema.MIGRATIONS, self.path)
            self._prepare(db)
            self._read(db)
            tables = {table.name: set(table.columns_dict) for table in db.tables}
            whole = all(tables.get(name) == set(columns) for name, columns in schema.MEANINGS.items())
            return whole and db.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
        except migrations.NewerFormatError as error:
            self.close()
            raise StoreError(str(error)) from None
        except (ValueError, LookupError):
            return False
        except sqlite3.DatabaseError as error:
            # Text that does not decode has no code. A full or failing disk is no reason to give up a file.
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in DAMAGE_CODES:
                return False
            raise

    def _put_aside(self) -> None:
        self.close()
        names = (Path(f"{self.path}{DAMAGED_INFIX}{number}") for number in count(1))
        aside = next(name for name in names if not name.exists())
        if (journal := Path(f"{self.path}{JOURNAL_SUFFIX}")).exists():
            journal.rename(f"{aside}{JOURNAL_SUFFIX}")
        self.set_aside.append(self.path.rename(aside))

    def _read(self, db: Database) -> Saved:
        def snapshot(bundle: str) -> Snapshot | None:
            row = next(db.table("series").rows_where("bundle = ?", [bundle]), None)
            return rows.read_record(Snapshot, row, "snapshot") if row else None

        row, ours = next(db.table("device").rows, None), self._manifest.digest
        device = rows.read_record(DeviceRecord, row, "record") if row else None
        if device and not (last := snapshot(device.bundle)):
            raise ValueError("the series in use is missing")
        return Saved(device, snapshot(ours), last if device and device.bundle != ours else None)

    def _series(self, db: Database) -> int | None:
        found = db.execute("SELECT id FROM series WHERE bundle = ?", [self._manifest.digest]).fetchone()
        return found[0] if found else None

    def _write_series(self, db: Database, snapshot: Snapshot, meanings: dict[str, str]) -> int | None:
        columns, manifest = rows.checked_columns(snapshot, "snapshot"), self._manifest
        if series := self._series(db):
            meanings = json.loads(db.table("series").get(series)["fields"]) | meanings
            db.table("series").update(series, {"fields": json.dumps(meanings), **columns})
            return series
        identity = {"bundle": manifest.digest, "model": manifest.name, "first_day": today()}
        db.table("series").insert({**identity, "fields": json.dumps(meanings), **columns})
        return self._series(db)


def _merge_up_to(db: Database, series: int, cohort: int, last: int) -> None:
    pools = db.table("pools")
    unmerged = "series = ? AND cohort = ? AND first = last AND first BETWEEN ? AND ?"
    old = list(pools.rows_where(unmerged, [series, cohort, 1, last], order_by="first"))
    for _, run in groupby(old, lambda row: (row["first"] - 1) // POOLS_IN_A_MERGED_ROW):
        block = list(run)
        pools.delete_where(unmerged, [series, cohort, block[0]["first"], block[-1]["last"]])
        merged = rows.pool_columns(rows.merged(map(rows.read_pool, block)))
        pools.insert({**block[-1], "first": block[0]["first"], **merged})
