"""Whose turn it is: the clinic's or the verifiers'.

Any connection to the application's socket is clinical work. When the last one closes the device is quiet,
but the next patient may be on the way, so it counts as idle only after a while. Only an idle device
verifies, and only while there is a backlog. The daemon starts out quiet, not knowing what it has missed.
"""

import math
from enum import Enum, auto


class Phase(Enum):
    CLINICAL = auto()
    QUIET = auto()
    IDLE = auto()
    VERIFYING = auto()


class Event(Enum):
    CONNECTED = auto()
    ALL_CLOSED = auto()
    QUIET_OVER = auto()
    BACKLOG = auto()
    DRAINED = auto()


# An event that is not listed leaves the phase as it is.
TRANSITIONS = {
    Phase.CLINICAL: {Event.ALL_CLOSED: Phase.QUIET},
    Phase.QUIET: {Event.CONNECTED: Phase.CLINICAL, Event.QUIET_OVER: Phase.IDLE},
    Phase.IDLE: {Event.CONNECTED: Phase.CLINICAL, Event.BACKLOG: Phase.VERIFYING},
    Phase.VERIFYING: {Event.CONNECTED: Phase.CLINICAL, Event.DRAINED: Phase.IDLE},
}


class Activity:
    """Times are readings of the monotonic clock."""

    def __init__(self, idle_after: float, now: float) -> None:
        self.idle_after = idle_after
        self.phase = Phase.QUIET
        self.last_idle = now
        self._last_clinical = now

    @property
    def quiet_ends(self) -> float:
        return self._last_clinical + self.idle_after if self.phase is Phase.QUIET else math.inf

    @property
    def is_held_back(self) -> bool:
        return self.phase in (Phase.CLINICAL, Phase.QUIET)

    def connected(self) -> None:
        self._happen(Event.CONNECTED)

    def update(self, now: float, *, connections: int, backlog: bool) -> None:
        if self.phase is Phase.CLINICAL:
            self._last_clinical = now
        if not connections:
            self._happen(Event.ALL_CLOSED)
        if now >= self._last_clinical + self.idle_after:
            self._happen(Event.QUIET_OVER)
        self._happen(Event.BACKLOG if backlog else Event.DRAINED)
        if not self.is_held_back:
            self.last_idle = now

    def _happen(self, event: Event) -> None:
        self.phase = TRANSITIONS[self.phase].get(event, self.phase)
