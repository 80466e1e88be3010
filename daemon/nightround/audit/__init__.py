"""Tells the privacy officer what the state folder holds, and whether any of it is unexpected."""

import json
import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nightround.audit.database import examine_database
from nightround.audit.findings import StoredFile
from nightround.audit.models import fields_of, set_pool
from nightround.errors import NightroundError
from nightround.report.alert_log import LINE_FORM, LOG_FILE, OLDER_LOG_FILE
from nightround.report.lease import LEASE_FILE
from nightround.report.published import DRAFT_FILE, SUMMARY_FILE, Published
from nightround.service.state.reserve import RESERVE_BYTES, RESERVE_FILE
from nightround.stats.tally import SMALLEST_POOL
from nightround.store.database import DAMAGED_INFIX, DATABASE_FILE, JOURNAL_SUFFIX
from nightround.store.folder import LOCK_FILE

MAX_TEXT_BYTES = 4 << 20  # many times the largest log or summary


class Expected(NamedTuple):
    meaning: str
    examine: Callable[[Path, StoredFile], None]
    private: bool = False


def _examine_summary(path: Path, found: StoredFile) -> None:
    found.fields = list(fields_of(Published))
    try:
        content = json.loads(text := _read(path))
        published = Published.model_validate_json(text)
    except (ValueError, RecursionError):
        found.problems.append("It is not a summary that this release of Nightround writes.")
        return
    if published.model_dump(mode="json") != content:
        found.problems.append("It has fields that Nightround does not write.")
    recent, calibration = published.summary.recent, published.summary.calibration
    behind = {
        "recent": [recent.sessions] if recent else [],
        "calibration": [calibration.outcomes] if calibration else [],
        "calibration.groups": [group.outcomes for group in calibration.groups.values()]
        if calibration
        else [],
    }
    for part, pools in behind.items():
        set_pool(found.fields, f"summary.{part}", pools)
        if min(pools, default=SMALLEST_POOL) < SMALLEST_POOL:
            found.problems.append(f"summary.{part} describes fewer than {SMALLEST_POOL} sessions.")


def _examine_draft(path: Path, found: StoredFile) -> None:
    if found.bytes:
        _examine_summary(path, found)
        found.fields = []


def _examine_log(path: Path, found: StoredFile) -> None:
    lines = _read(path).decode(errors="replace").splitlines()
    if odd := [number for number, line in enumerate(lines, 1) if not LINE_FORM.match(line)]:
        found.problems.append(f"{len(odd)} line(s) are not Nightround's, the first being line {odd[0]}.")


def _examine_empty(path: Path, found: StoredFile) -> None:
    if found.bytes:
        found.problems.append("It should be empty.")


def _examine_reserve(path: Path, found: StoredFile) -> None:
    if found.bytes > RESERVE_BYTES or any(_read(path)):
        found.problems.append("It should hold only zeros.")


def _examine_journal(path: Path, found: StoredFile) -> None:
    """Until SQLite has flushed it, the signature's place is blank."""
    with path.open("rb") as file:
        if file.read(8) not in (b"", bytes(8), bytes.fromhex("d9d505f920a163d7")):
            found.problems.append("It is not an SQLite journal.")


def _examine_damaged(path: Path, found: StoredFile) -> None:
    found.problems.append("Its content cannot be checked. Delete it once the maker has no more use for it.")


LOG = "A line for each alarm, acknowledgement, new bundle and break in history: a day and a sentence. "
EXPECTED = {
    DATABASE_FILE: Expected(
        "The database: pools, session counts and alarms.", examine_database, private=True
    ),
    DATABASE_FILE + JOURNAL_SUFFIX: Expected(
        "Parts of the database as they were before a save that has not finished.",
        _examine_journal,
        private=True,
    ),
    SUMMARY_FILE: Expected("What `nightround status` shows.", _examine_summary),
    DRAFT_FILE: Expected("The next summary, while it is being written.", _examine_draft),
    LOG_FILE: Expected(LOG + "An acknowledgement has the operator's account and own words.", _examine_log),
    OLDER_LOG_FILE: Expected("The earlier part of the alert log.", _examine_log),
    RESERVE_FILE: Expected("Zeros. It holds room for the summary, should the disk fill.", _examine_reserve),
    LEASE_FILE: Expected("Empty. A lock on it shows that the daemon is alive.", _examine_empty),
    LOCK_FILE: Expected("Empty. A lock on it keeps a second daemon out.", _examine_empty),
}
DAMAGED = Expected("A damaged database that the daemon set aside.", _examine_damaged, private=True)
DAMAGED_NAME = re.compile(rf"{re.escape(DATABASE_FILE + DAMAGED_INFIX)}\d+({JOURNAL_SUFFIX})?")


def examine(state: Path) -> list[StoredFile]:
    """Only reads. The expected files come first."""
    if not state.is_dir():
        raise NightroundError(f"{state} is not a folder. Name the daemon's folder with --state.")
    names = {path.name for path in state.iterdir()}
    files = []
    for name in [*filter(names.__contains__, EXPECTED), *sorted(names - EXPECTED.keys())]:
        with suppress(FileNotFoundError):  # the daemon has just finished a save
            files.append(_examine_file(state / name))
    return files


def _examine_file(path: Path) -> StoredFile:
    status = path.lstat()
    mode = status.st_mode
    readers = "everyone" if mode & stat.S_IROTH else "its group" if mode & stat.S_IRGRP else "its owner alone"
    found = StoredFile(path.name, "Not a file of Nightround's.", status.st_size, readers)
    expected = DAMAGED if DAMAGED_NAME.fullmatch(path.name) else EXPECTED.get(path.name)
    if stat.S_ISSOCK(mode):
        found.meaning = "A socket, which stores nothing."
    elif not (expected and stat.S_ISREG(mode)):
        found.problems.append("Find out who put it there, and move it away.")
    elif not os.access(path, os.R_OK) and path.exists():
        raise NightroundError(f"This account may not read {path}. Run `sudo nightround audit`.")
    else:
        found.meaning = expected.meaning
        expected.examine(path, found)
        if mode & (stat.S_IRWXG | stat.S_IRWXO if expected.private else stat.S_IWGRP | stat.S_IWOTH):
            found.problems.append(
                f"Other accounts may {'use' if expected.private else 'change'} it. Run chmod on it."
            )
    return found


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_TEXT_BYTES)
