"""Every session ends up verified or dropped, by cause. Test sessions are counted apart and enter no pool."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from nightround.alarms import ALARMS
from nightround.bundle.channels import describe_suspect, find_suspect
from nightround.engine.engine import Engine
from nightround.report.published import TestSessions
from nightround.scoring.scored import Scored
from nightround.service.ingest.backlog import Waiting
from nightround.service.settings import HOUR
from nightround.store.rows import DeviceRecord
from nightround.vocabulary import Cause


class SessionCounters:
    def __init__(self, engine: Engine, device: DeviceRecord) -> None:
        self.engine = engine
        self.changed = True
        """Whether there is something to save."""
        self.wrong_form: str | None = None
        self._device = device
        self.usage = device.usage
        self.usage.start()
        self._clock = time.monotonic()
        self._unsealed_since = math.inf
        self._blinded_by: set[Cause] = set()
        self._tests: Counter[Cause | None] = Counter()
        self._test_inputs: tuple[bool, str] | None = None

    @property
    def silent_seconds(self) -> float:
        self.keep_time()
        return self.usage.silent_hours * HOUR

    @property
    def seal_at(self) -> float:
        """When the open pool has waited long enough, by the monotonic clock."""
        if self._unsealed_since == math.inf:
            return math.inf
        return self._clock + self.usage.hours_to_seal((self._clock - self._unsealed_since) / HOUR) * HOUR

    @property
    def tests(self) -> TestSessions:
        dropped = {cause: count for cause, count in self._tests.items() if cause}
        familiar, finding = self._test_inputs or (None, None)
        return TestSessions(verified=self._tests[None], dropped=dropped, familiar=familiar, finding=finding)

    def keep_time(self) -> None:
        earlier, self._clock = self._clock, time.monotonic()
        self.usage.elapse((self._clock - earlier) / HOUR)

    def opened(self) -> None:
        """This does not end a silence: a session that is open until the power goes is never seen."""
        self.changed |= not self.usage.application_seen
        self.usage.application_seen = True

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

    def scored(self, scored: Scored, batch: Sequence[Waiting]) -> None:
        self.changed = True
        self.wrong_form = scored.complaint or self.wrong_form
        if batch[0].test:
            self._tests.update(map(scored.cause, range(len(scored))))
            if not batch[0].from_doctor:
                self._judge_test_inputs(scored)
            return
        pools = self.engine.everyone.pools
        self.engine.add(scored, np.array([session.repeats for session in batch], np.uint64))
        if self.engine.everyone.pools > pools or self._unsealed_since == math.inf:
            self._unsealed_since = time.monotonic()

    def seal(self) -> None:
        self.engine.seal()
        self._unsealed_since = math.inf
        self.changed = True

    def blind(self, cause: Cause) -> None:
        """A lasting cause is found again and again, and is no reason to keep writing to the disk."""
        self.engine.blind(cause)
        self.changed |= cause not in self._blinded_by
        self._blinded_by.add(cause)

    def acknowledge(self, alarms: Iterable[str]) -> list[str]:
        lowered = self.engine.acknowledge(alarms)
        if not all(ALARMS[name].about_model for name in lowered if name in ALARMS):
            self._blinded_by.clear()
            self.keep_time()
            self.usage.silent_hours = 0
        return lowered

    def _judge_test_inputs(self, scored: Scored) -> None:
        """A test session is of a phantom, so a technician may be told about its inputs."""
        bundle = self.engine.bundle
        if scored.scores is None:
            if cause := scored.cause(0):
                self._test_inputs = None if cause is Cause.EMPTY else (False, "It could not be used")
        elif scored.scores.unfamiliar[0] < 0.5:
            self._test_inputs = (True, "Its inputs were familiar")
        else:
            inputs, novelty = bundle.manifest.inputs, bundle.statistics.scales.novelty
            suspect = find_suspect(scored.scores.channel_stats[0], inputs, novelty)
            self._test_inputs = (False, describe_suspect(*suspect, inputs)[0])

    def _receive(self, count: int) -> None:
        self.engine.receive(count)
        self.keep_time()
        self.usage.session_ended(self._device.history.totals.days)
        self.changed = True
