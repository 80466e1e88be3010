"""The monitor cannot see. Its test advances by session, since a blind monitor may never fill a pool."""

from collections import Counter, deque

import numpy as np

from nightround.alarms.base import RUN_DOCTOR, Alarm, Test
from nightround.bundle.load import Bundle
from nightround.causes import CAUSE_IN_WORDS
from nightround.raised_alarm import RaisedAlarm
from nightround.stats.alarms import Detector, evidence
from nightround.vocabulary import Cause

DROPPED_LIMIT = 0.05
REMEMBERED_DROPS = 20
FEWEST_TO_NAME_A_CHANNEL = 3

_IF_VERIFIED, _IF_DROPPED = evidence(np.array([[0.0], [1.0]]), 0, DROPPED_LIMIT)


class CoverageAlarm(Alarm):
    name = "coverage"
    headline = "The monitor cannot see some or all of the device's work."
    remedy = RUN_DOCTOR
    from_inputs = False
    about_model = False
    on_site = True

    def __init__(self, bundle: Bundle, group: int | None, rng: np.random.Generator) -> None:
        super().__init__(bundle, group, rng)
        self.detector = Detector.fresh(np.array([float(self.manifest.sessions_between_false_alarms)]))
        self._drops: deque[tuple[Cause, int | None]] = deque(maxlen=REMEMBERED_DROPS)

    def list_tests(self) -> list[Test]:
        return []

    def verified(self, count: int) -> None:
        self.detector.advance(_IF_VERIFIED, count)

    def dropped(self, cause: Cause, count: int, channel: int | None) -> bool:
        """Whether too many are being dropped."""
        self._drops.extend([(cause, channel)] * min(count, REMEMBERED_DROPS))
        return bool(self.detector.advance(_IF_DROPPED, count)[0])

    def main_cause(self) -> tuple[Cause, int | None]:
        """Of the latest drops; for a sensor fault, also the channel if several sessions agree on it."""
        cause = Counter(cause for cause, _ in self._drops).most_common(1)[0][0]
        channel, votes = Counter(channel for each, channel in self._drops if each is cause).most_common(1)[0]
        return cause, channel if votes >= FEWEST_TO_NAME_A_CHANNEL else None

    @classmethod
    def finding(cls, alarm: RaisedAlarm) -> str:
        why = f": {CAUSE_IN_WORDS[alarm.cause]}" if alarm.cause else ""
        return f"The monitor cannot see all of the device's work{why}."

    def restart(self) -> None:
        super().restart()
        self._drops.clear()
