"""`np.interp` for many curves at once, and several times as fast."""

import numpy as np

from nightround.stats.arrays import Floats

VALUES_AT_A_TIME = 32_768  # fit in the processor's cache


class PiecewiseLinear:
    """Curves through (curves, knots) points, level beyond their ends. NaN gives 0."""

    def __init__(self, knots: Floats, heights: Floats) -> None:
        gaps = np.diff(knots)
        self._knots, self._starts, self._heights = knots, knots[:, :-1].ravel(), heights[:, :-1].ravel()
        self._slopes = np.divide(np.diff(heights), gaps, out=np.zeros_like(gaps), where=gaps > 0).ravel()

    def __call__(self, values: Floats) -> Floats:
        """Takes and gives (curves, values)."""
        result, step = np.empty(values.shape), max(1, VALUES_AT_A_TIME // max(1, values.shape[1]))
        segments = self._knots.shape[1] - 1
        for first in range(0, len(values), step):
            rows = slice(first, first + step)
            knots = self._knots[rows]
            inside = values[rows].clip(knots[:, :1], knots[:, -1:])
            # Counting the knots below has none of a binary search's unpredictable branches.
            below = (inside >= knots.T[1:-1, :, np.newaxis]).view(np.uint8).sum(axis=0, dtype=np.uint8)
            segment = below + segments * np.arange(first, first + len(knots))[:, np.newaxis]
            inside -= self._starts.take(segment)
            inside *= self._slopes.take(segment)
            inside += self._heights.take(segment)
            inside[np.isnan(inside)] = 0
            result[rows] = inside
        return result
