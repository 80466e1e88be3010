"""The database's tables, what each column means, and the migrations that lead to them."""

from collections.abc import Callable

from sqlite_utils import Database

APPLICATION_ID = int.from_bytes(b"NRND")

MEANINGS = {
    "device": {
        "id": "Always 1.",
        "serial": "The serial number of the latest paper code.",
        "bundle": "The SHA-256 of the bundle in use.",
        "application_seen": "Whether the application has ever held a session.",
        "silent_hours": "For how many hours of running no session has ended.",
    },
    "series": {
        "id": "Numbers the bundles in the order of their first use.",
        "bundle": "The SHA-256 of the bundle.",
        "model": "The model's name.",
        "first_day": "The day of its first use, by the device's clock.",
        "cells": "The names, shapes and meanings of the sums in a pool, taken from the bundle.",
        "snapshot": "The counts, the latest pools and the alarms.",
        "checksum": "Shows whether the snapshot is damaged.",
    },
    "pools": {
        "series": "The bundle that it belongs to.",
        "cohort": "0 for everyone, then each subgroup.",
        "first": "The number of the first pool in this row.",
        "last": "The number of the last. Old pools are merged.",
        "day": "The day on which the last one filled, by the device's clock.",
        "sessions": "How many sessions it covers.",
        "decoys": "How many of the maker's reference sessions are mixed in.",
        "sums": "Sums over all of them.",
    },
    "outcome_batches": {
        "series": "The bundle that it belongs to.",
        "fingerprint": "A hash of the sums of a batch of late outcomes, so that none counts twice.",
    },
}


def _first_tables(db: Database) -> None:
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute(
        """CREATE TABLE device (
            id INTEGER PRIMARY KEY CHECK (id = 1), serial INTEGER NOT NULL, bundle TEXT NOT NULL,
            application_seen INTEGER NOT NULL, silent_hours INTEGER NOT NULL
        )"""
    )
    db.execute(
        """CREATE TABLE series (
            id INTEGER PRIMARY KEY, bundle TEXT NOT NULL UNIQUE, model TEXT NOT NULL, first_day TEXT NOT NULL,
            cells TEXT NOT NULL, snapshot TEXT NOT NULL, checksum INTEGER NOT NULL
        )"""
    )
    db.execute(
        """CREATE TABLE pools (
            series INTEGER NOT NULL REFERENCES series, cohort INTEGER NOT NULL,
            first INTEGER NOT NULL, last INTEGER NOT NULL, day TEXT NOT NULL,
            sessions INTEGER NOT NULL, decoys INTEGER NOT NULL, sums BLOB NOT NULL,
            PRIMARY KEY (series, cohort, first), CHECK (sessions + decoys >= 11)
        )"""
    )
    db.execute(
        """CREATE TABLE outcome_batches (
            series INTEGER NOT NULL REFERENCES series, fingerprint TEXT NOT NULL,
            PRIMARY KEY (series, fingerprint)
        ) WITHOUT ROWID"""
    )


# Only ever append. A database's `user_version` is the number of these that it has been through.
MIGRATIONS: list[Callable[[Database], None]] = [_first_tables]


def version_of(db: Database) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def migrate(db: Database) -> None:
    done = version_of(db)
    for version, migration in enumerate(MIGRATIONS[done:], done + 1):
        with db.atomic():
            migration(db)
            db.execute(f"PRAGMA user_version = {version}")
