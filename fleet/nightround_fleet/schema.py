"""The ledger's tables, and the migrations that lead to them."""

APPLICATION_ID = int.from_bytes(b"NRFL")


def _append_only(table: str) -> list[str]:
    refuse = "BEGIN SELECT raise(ABORT, 'The ledger is append-only.'); END"
    return [
        f"CREATE TRIGGER {table}_no_update BEFORE UPDATE ON {table} {refuse}",
        f"CREATE TRIGGER {table}_no_delete BEFORE DELETE ON {table} {refuse}",
        # REPLACE deletes a row without firing the trigger above.
        f"CREATE TRIGGER {table}_no_replace BEFORE INSERT ON {table} "
        f"WHEN NEW.id IN (SELECT id FROM {table}) {refuse}",
    ]


_FIRST_TABLES = [
    f"PRAGMA application_id = {APPLICATION_ID}",
    """CREATE TABLE entries (
        id INTEGER PRIMARY KEY, who TEXT NOT NULL, at TEXT NOT NULL,
        source TEXT NOT NULL,  -- "typed", or a file and its line
        written TEXT,          -- the copy as it came, if it had to be corrected
        visited TEXT NOT NULL, site TEXT NOT NULL, code TEXT NOT NULL,
        -- The rest repeats what the code says, so that a trend needs no decoding.
        device INTEGER NOT NULL, serial INTEGER NOT NULL, bundle_tag TEXT NOT NULL, level TEXT NOT NULL,
        alarms TEXT NOT NULL, sessions INTEGER NOT NULL, kind TEXT NOT NULL, absolute INTEGER NOT NULL,
        reference_error REAL, error_limit REAL, estimated_error REAL, error_low REAL, error_high REAL,
        saturated TEXT NOT NULL
    )""",
    "CREATE INDEX entries_by_device ON entries (device, visited, serial)",
    """CREATE TABLE remarks (
        id INTEGER PRIMARY KEY, who TEXT NOT NULL, at TEXT NOT NULL,
        entry INTEGER NOT NULL REFERENCES entries, kind TEXT NOT NULL CHECK (kind IN ('void', 'note')),
        why TEXT NOT NULL
    )""",
    """CREATE TABLE register (
        id INTEGER PRIMARY KEY, who TEXT NOT NULL, at TEXT NOT NULL,
        device INTEGER NOT NULL, kind TEXT NOT NULL CHECK (kind IN ('assign', 'retire')),
        site TEXT NOT NULL, why TEXT NOT NULL
    )""",
    *_append_only("entries"),
    *_append_only("remarks"),
    *_append_only("register"),
]

_SIGNED = "id INTEGER PRIMARY KEY, who TEXT NOT NULL, at TEXT NOT NULL"
_SECOND_TABLES = [
    # An entry no longer repeats what its code says, since that grows with each version of the code.
    f"""CREATE TABLE plain_entries (
        {_SIGNED}, source TEXT NOT NULL, written TEXT,
        visited TEXT NOT NULL, site TEXT NOT NULL, code TEXT NOT NULL, device INTEGER NOT NULL
    )""",
    "INSERT INTO plain_entries SELECT id, who, at, source, written, visited, site, code, device FROM entries",
    "DROP TABLE entries",
    "ALTER TABLE plain_entries RENAME TO entries",
    "CREATE INDEX entries_by_device ON entries (device)",
    f"""CREATE TABLE missed_visits (
        {_SIGNED}, visited TEXT NOT NULL, site TEXT NOT NULL, device INTEGER, why TEXT NOT NULL
    )""",
    f"""CREATE TABLE investigations (
        {_SIGNED}, finding TEXT NOT NULL,
        severity TEXT NOT NULL,  -- JSON: how bad it was then
        cause TEXT NOT NULL, action TEXT NOT NULL
    )""",
    f"""CREATE TABLE bundles (
        {_SIGNED}, tag TEXT NOT NULL,
        names TEXT NOT NULL  -- JSON: its inputs, subgroups and metrics
    )""",
    *_append_only("entries"),
    *_append_only("missed_visits"),
    *_append_only("investigations"),
    *_append_only("bundles"),
]

MIGRATIONS = [_FIRST_TABLES, _SECOND_TABLES]
