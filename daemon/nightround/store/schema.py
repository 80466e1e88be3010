"""The database's tables, what each column means, and the migrations that lead to them."""

from nightround.store.migrations import Migrations

APPLICATION_ID = int.from_bytes(b"NRND")

MEANINGS = {
    "device": {
        "id": "Always 1.",
        "record": "What outlasts a change of bundle.",
        "checksum": "Shows whether the record is damaged.",
    },
    "series": {
        "id": "Numbers the bundles in the order of their first use.",
        "bundle": "The SHA-256 of the bundle.",
        "model": "The model's name.",
        "first_day": "The day of its first use, by the device's clock.",
        "fields": "The meaning of each sum in a pool.",
        "snapshot": "The counts, the latest pools and the alarms.",
        "checksum": "Shows whether the snapshot is damaged.",
    },
    "pools": {
        "series": "The bundle that it belongs to.",
        "cohort": "0 for everyone, then each subgroup.",
        "first": "The number of the first pool in this row.",
        "last": "The number of the last. Old pools are merged.",
        "day": "The day on which the last one was sealed, by the device's clock.",
        "sessions": "How many sessions it covers. A subgroup's count is blurred by decoys.",
        "decoys": "How many decoys are mixed in.",
        "sums": "Sums over all of them.",
    },
    "outcome_batches": {
        "series": "The bundle that it belongs to.",
        "fingerprint": "A hash of a batch's outputs and number of errors, so that none counts twice.",
    },
}


_POOLS = """CREATE TABLE pools (
    series INTEGER NOT NULL REFERENCES series, cohort INTEGER NOT NULL,
    first INTEGER NOT NULL, last INTEGER NOT NULL, day TEXT NOT NULL,
    sessions INTEGER NOT NULL, decoys INTEGER NOT NULL, sums TEXT NOT NULL,
    PRIMARY KEY (series, cohort, first), CHECK (sessions + decoys >= 11)
)"""

MIGRATIONS: Migrations = [
    [
        f"PRAGMA application_id = {APPLICATION_ID}",
        """CREATE TABLE series (
            id INTEGER PRIMARY KEY, bundle TEXT NOT NULL UNIQUE, model TEXT NOT NULL, first_day TEXT NOT NULL,
            cells TEXT NOT NULL, snapshot TEXT NOT NULL, checksum INTEGER NOT NULL
        )""",
        """CREATE TABLE outcome_batches (
            series INTEGER NOT NULL REFERENCES series, fingerprint TEXT NOT NULL,
            PRIMARY KEY (series, fingerprint)
        ) WITHOUT ROWID""",
    ],
    # Format 1 had a `device` and a `pools` of its own, whose rows `format1.convert` carries over.
    [
        "DROP TABLE IF EXISTS device",
        "DROP TABLE IF EXISTS pools",
        """CREATE TABLE device (
            id INTEGER PRIMARY KEY CHECK (id = 1), record TEXT NOT NULL, checksum INTEGER NOT NULL
        )""",
        _POOLS,
        "ALTER TABLE series RENAME COLUMN cells TO fields",
    ],
]
