"""Plain sentences about changes of state, for the journal and for a small file that anyone may read."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from nightround.report.lease import READABLE_BY_ALL
from nightround.stored import today
from nightround.vocabulary import Level

LOG_FILE = "alerts.log"
OLDER_LOG_FILE = "alerts.log.1"
MAX_LOG_BYTES = 256 << 10  # about a thousand lines, in each of the two files
LINE_FORM = re.compile(r"\d{4}-\d\d-\d\d (ALERT \w+:|WATCH \w+:|Acknowledged|The bundle|The database) ")
SYSLOG_PRIORITIES = {Level.ALERT: 3, Level.WATCH: 4}
SYSLOG_NOTICE = 5


def tell_journal(sentence: str, level: Level | None = None) -> None:
    priority = SYSLOG_PRIORITIES.get(level or Level.OK, SYSLOG_NOTICE)
    prefix = f"<{priority}>" if "JOURNAL_STREAM" in os.environ else ""
    with suppress(OSError):
        print(prefix + _one_line(sentence), file=sys.stderr, flush=True)


class AlertLog:
    def __init__(self, state: Path) -> None:
        self._path = state / LOG_FILE
        self._unwritten = b""

    def write(self, sentence: str, level: Level | None = None) -> None:
        tell_journal(sentence, level)
        self._unwritten += f"{today()} {_one_line(sentence)}\n".encode()
        while len(self._unwritten) > MAX_LOG_BYTES:
            self._unwritten = self._unwritten.partition(b"\n")[2]
        self.flush()

    def flush(self) -> None:
        """What a full disk refuses is kept for the next call."""
        if not self._unwritten:
            return
        with suppress(OSError):
            if self._path.exists() and self._path.stat().st_size + len(self._unwritten) > MAX_LOG_BYTES:
                self._path.replace(self._path.with_name(OLDER_LOG_FILE))
            with self._path.open("ab", buffering=0) as file:
                os.fchmod(file.fileno(), READABLE_BY_ALL)
                self._unwritten = self._unwritten[file.write(self._unwritten) :]
                os.fsync(file.fileno())


def _one_line(text: str) -> str:
    """An operator's words cannot forge a second line, or steer a terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
