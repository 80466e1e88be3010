"""When the daemon may next save. One session is counted on disk at once; a stream, every second."""

SHORTEST_GAP = 0.1
SUSTAINED_GAP = 1.0  # spares the clinic's processor, and a flash disk
BURST = 20


class RateLimiter:
    """Times are readings of the monotonic clock."""

    def __init__(self) -> None:
        self._last = 0.0
        self._allowed = 0.0

    def saved(self, now: float) -> None:
        self._last = now
        self._allowed = min(max(self._allowed, now - BURST * SUSTAINED_GAP), now) + SUSTAINED_GAP

    def next_save(self, *, idle: bool) -> float:
        """On an idle device, with nothing left to verify, there is no reason to wait."""
        return max(self._last + SHORTEST_GAP, 0.0 if idle else self._allowed)
