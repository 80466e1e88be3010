"""Brings a SQLite file, the device's or the office's, up to this release's format."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

from nightround.errors import NightroundError

Migrations = Sequence[Sequence[str]]
"""The statements that lead to each format. Only ever append: a file's format is how many it has had."""


class NewerFormatError(NightroundError):
    """The file is sound, so it must be neither changed nor set aside."""


def format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def refuse_newer(db: sqlite3.Connection, migrations: Migrations, path: Path) -> None:
    if (found := format_of(db)) > len(migrations):
        raise NewerFormatError(
            f"{path} comes from a newer release of Nightround (format {found}; this one reads up to "
            f"{len(migrations)}). It was left untouched. Install that release."
        )


def migrate(db: sqlite3.Connection, migrations: Migrations) -> None:
    """All or nothing, inside the caller's transaction or in one of its own."""
    due = [statement for migration in migrations[format_of(db) :] for statement in migration]
    if not due:
        return
    db.execute("SAVEPOINT migration")
    try:
        for statement in (*due, f"PRAGMA user_version = {len(migrations)}"):
            db.execute(statement)
    except BaseException:
        db.rollback()
        raise
    db.execute("RELEASE migration")
