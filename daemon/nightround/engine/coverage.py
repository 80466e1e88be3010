"""Watches the share of sessions that go unverified. It advances by session, since no pool may ever fill."""

from collections import Counter, deque

import numpy as np

from nightround.stats.alarms import Detector, evidence
from nightround.vocabulary import Cause

DROPPED_LIMIT = 0.05
REMEMBERED_DROPS = 20
FEWEST_TO_NAME_A_CHANNEL = 3

_IF_VERIFIED, _IF_DROPPED = evidence(np.array([[0.0], [1.0]]), 0, DROPPED_LIMIT)


class Coverage:
    def __init__(self, sessions_between_false_alarms: int) -> None:
        self.detector = Detector.fresh(np.array([float(sessions_between_false_alarms)]))
        self._drops: deque[tuple[Cause, int | None]] = deque(maxlen=REMEMBERED_DROPS)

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

    def restart(self) -> None:
        self.detector.restart()
        self._drops.clear()
