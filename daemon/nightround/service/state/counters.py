"""Every session ends up verified or dropped, by cause. Test sessions are counted apart and enter no pool."""

import time
from collections import Counter
from collections.abc import Iterable

from nightround.engine.engine import Engine
from nightround.report.published import Trials
from nightround.scoring.scored import Scored
from nightround.service.ingest.backlog import Waiting
from nightround.service.settings import HOUR
from nightround.store.rows import Device
from nightround.vocabulary import AlarmName, Cause


class SessionCounters:
    def __init__(self, engine: Engine, device: Device) -> None:
        self.engine = engine
        self.application_seen = device.application_seen
        self.silent_since = time.monotonic() - device.silent_hours * HOUR
        self.connections_cut = 0
        self.changed = True
        """Whether there is something to save."""
        self._blinded_by: set[Cause] = set()
        self._tests: Counter[Cause | None] = Counter()

    @property
    def silent_hours(self) -> int:
        return round((time.monotonic() - self.silent_since) / HOUR)

    @property
    def tests(self) -> Trials:
        dropped = {cause: count for cause, count in self._tests.items() if cause}
        return Trials(verified=self._tests[None], dropped=dropped)

    def opened(self) -> None:
        """This does not end a silence: a session that is open until the power goes is never seen."""
        self.changed |= not self.application_seen
        self.application_seen = True

    def received(self, session: Waiting) -> None:
        if not session.test:
            self._receive(1)

    def lost(self, cause: Cause, count: int = 1, *, test: bool = False) -> None:
        """Sessions that are of no use on arrival."""
        if test:
            self._tests[cause] += count
        else:
            self._receive(count)
            self.engine.drop(cause, count)
        self.changed = True

    def dropped(self, sessions: Iterable[Waiting], cause: Cause) -> None:
        for test, count in Counter(session.test for session in sessions).items():
            if test:
                self._tests[cause] += count
            else:
                self.engine.drop(cause, count)
            self.changed = True

    def scored(self, scored: Scored, *, test: bool) -> None:
        if test:
            self._tests.update(map(scored.cause, range(len(scored))))
        else:
            self.engine.add(scored)
        self.changed = True

    def blind(self, cause: Cause) -> None:
        """A lasting cause is found again and again, and is no reason to keep writing to the disk."""
        self.engine.blind(cause)
        self.changed |= cause not in self._blinded_by
        self._blinded_by.add(cause)

    def acknowledge(self, alarms: Iterable[AlarmName]) -> list[AlarmName]:
        lowered = self.engine.acknowledge(alarms)
        if AlarmName.COVERAGE in lowered:
            self._blinded_by.clear()
            self.silent_since = time.monotonic()
        return lowered

    def _receive(self, count: int) -> None:
        self.engine.receive(count)
        self.silent_since = time.monotonic()
        self.changed = True
