"""Examines every table, column and value of the database, without changing the file."""

import json
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlite_utils import Database

from nightround.audit.findings import StoredField, StoredFile, combined
from nightround.audit.models import fields_of, set_pool
from nightround.engine.snapshot import Snapshot, StoredPool
from nightround.stats.tally import SMALLEST_POOL
from nightround.store import migrations, rows, schema
from nightround.stored import Stored

DIGEST, DAY = r"[0-9a-f]{64}", r"\d{4}-\d\d-\d\d"
TEXT_FORMS = {"bundle": DIGEST, "day": DAY, "first_day": DAY, "fingerprint": r"[0-9a-f]{32}"}


def examine_database(path: Path, found: StoredFile) -> None:
    try:
        with closing(Database(memory=True, execute_plugins=False)) as db:
            # Copied into memory, so that the daemon never waits for the audit.
            with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as source:
                size = _locked_size(source, path)
                source.backup(db.conn)
            found.problems += _odd_structure(db, size)
            if not found.problems:
                found.problems += _odd_values(db)
                found.fields = combined(_fields(db))
    except (sqlite3.Error, ValueError, LookupError, TypeError):
        found.problems.append(
            "It is damaged, or holds what Nightround never writes. If the power has just been cut, "
            "start the daemon and audit again."
        )


def _locked_size(source: sqlite3.Connection, path: Path) -> int:
    source.execute("BEGIN")
    source.execute("SELECT count(*) FROM sqlite_master").fetchone()
    return path.stat().st_size


def _odd_structure(db: Database, size: int) -> Iterator[str]:
    def pragma(name: str) -> Any:
        return db.execute(f"PRAGMA {name}").fetchone()[0]

    with closing(Database(memory=True, execute_plugins=False)) as fresh:
        migrations.migrate(fresh.conn, schema.MIGRATIONS)
        if (version := migrations.format_of(db.conn)) != len(schema.MIGRATIONS):
            yield f"It has format {version}. Start the daemon, or audit it with the release that wrote it."
            return
        expected, actual = (dict(each.execute("SELECT name, sql FROM sqlite_master")) for each in (fresh, db))
    for name in sorted(expected.keys() | actual.keys()):
        if expected.get(name, "") != actual.get(name, ""):
            yield f"The table {name!r} is not as Nightround defines it."
    used = (pragma("page_count") - pragma("freelist_count")) * pragma("page_size")
    if size != used or pragma("integrity_check") != "ok":
        yield "It is damaged, or has bytes that belong to no table."


def _odd_values(db: Database) -> Iterator[str]:
    for table in db.tables:
        for column, kind in table.columns_dict.items():
            form = TEXT_FORMS.get(column)
            values = [value for (value,) in db.execute(f'SELECT "{column}" FROM "{table.name}"')]
            if not all(isinstance(each, kind) and (not form or re.fullmatch(form, each)) for each in values):
                yield f"{table.name}.{column} holds a value of the wrong kind."


def _fields(db: Database) -> Iterator[StoredField]:
    """Raises ValueError on a pool that is too small, and LookupError on a sum that is not accounted for."""
    records: dict[str, type[Stored]] = {"record": rows.DeviceRecord, "snapshot": Snapshot}
    for table, columns in schema.MEANINGS.items():
        for column, meaning in columns.items():
            yield StoredField(f"{table}.{column}", meaning)
            if column in records:
                yield from fields_of(records[column], f"{table}.{column}.")
    for row in db.table("device").rows:
        rows.read_record(rows.DeviceRecord, row, "record")

    all_series = {row["id"]: row for row in db.table("series").rows}
    pools: dict[int, list[StoredPool]] = {number: [] for number in all_series}
    for row in db.table("pools").rows:
        pools[row["series"]].append(rows.read_pool(row))
    for number, series in all_series.items():
        snapshot, meanings = rows.read_record(Snapshot, series, "snapshot"), json.loads(series["fields"])
        yield from _snapshot_fields(snapshot)
        yield StoredField("pools.sums", "", min(map(_size, pools[number]), default=None))
        yield from (StoredField(f"sums.{name}", meaning) for name, meaning in meanings.items())
        held = [pool for cohort in snapshot.cohorts for pool in (cohort.total, *cohort.recent) if pool]
        for pool in (*pools[number], *held):
            yield from (StoredField(f"sums.{name}", meanings[name], _size(pool)) for name in pool.sums)


def _snapshot_fields(snapshot: Snapshot) -> list[StoredField]:
    fields = list(fields_of(Snapshot, "series.snapshot."))
    recent = [_size(pool) for cohort in snapshot.cohorts for pool in cohort.recent]
    with_outcomes = [
        tally.sessions for output in snapshot.outcomes for tally in output.cohorts if tally.sessions
    ]
    if min(with_outcomes, default=SMALLEST_POOL) < SMALLEST_POOL:
        raise ValueError("outcomes of less than a pool")
    behind = {
        "cohorts.total": [_size(cohort.total) for cohort in snapshot.cohorts if cohort.total],
        "cohorts.recent": recent,
        "cohorts.alarms": recent,
        "outcomes": with_outcomes,
    }
    for part, pools in behind.items():
        set_pool(fields, f"series.snapshot.{part}", pools)
    return fields


def _size(pool: StoredPool) -> int:
    return pool.sessions + pool.decoys
