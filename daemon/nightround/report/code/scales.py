"""The values that each number in a code can take. They are part of the format, and never change."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isclose

from nightround.report.code.content import Bound


@dataclass(frozen=True)
class Scale:
    """Ascending rungs. An open end is used only for values at or beyond it, so it reads as a true bound."""

    rungs: Sequence[float]
    open_below: bool = False
    open_above: bool = False

    def __len__(self) -> int:
        return len(self.rungs)

    def nearest(self, value: float) -> int:
        if value <= self.rungs[0]:
            return 0
        if value >= self.rungs[-1]:
            return len(self) - 1
        above = bisect_left(self.rungs, value)
        rung = above if self.rungs[above] - value < value - self.rungs[above - 1] else above - 1
        return min(max(rung, int(self.open_below)), len(self) - 1 - self.open_above)

    def rounded_up(self, value: float) -> int:
        above = bisect_left(self.rungs, value)
        if above and isclose(value, self.rungs[above - 1]):
            return above - 1
        return min(above, len(self) - 1)

    @cached_property
    def bounds(self) -> dict[int, Bound]:
        """The rungs of the open ends, and how they read."""
        below: dict[int, Bound] = {0: "at most"} if self.open_below else {}
        return below | {len(self) - 1: "at least"} if self.open_above else below


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split()]


def _powers_of_ten(first: int, last: int, per_decade: int) -> list[float]:
    # Three digits, so that no platform's rounding can move a rung.
    return [float(f"{10 ** (step / per_decade):.3g}") for step in range(first, last + 1)]


def _index(last: int) -> Scale:
    return Scale(range(last + 1), open_above=True)


def _counts(bits: int, per_doubling: int) -> Scale:
    """Like floating point: exact up to twice `per_doubling`, then in steps that grow with the count."""
    doublings = range(2**bits // per_doubling - 1)
    larger = (count << doubling for doubling in doublings for count in range(per_doubling, 2 * per_doubling))
    return Scale([*range(per_doubling), *larger], open_above=True)


SERIAL = _index(2**18 - 1)
SESSIONS = _counts(12, 256)
DROPPED = Scale(_numbers("0 .01 .02 .05 .1 .25 .5 1"))

MEASURE = _index(7)
RATE = Scale(
    [
        basis_points / 10_000
        for steps in ((0, 2, 5), range(10, 100, 10), range(100, 400, 25), range(400, 1000, 50))
        for basis_points in steps
    ]
    + [percent / 100 for percent in range(10, 101)]
)
RATE_LIMIT = Scale(RATE.rungs[1:], open_below=True)
ABSOLUTE_LIMIT = Scale(_powers_of_ten(-320, 320, 64), open_below=True, open_above=True)

# The next three are multiples of the limit.
REFERENCE = Scale(_numbers("0 .15 .3 .4 .5 .6 .67 .73 .78 .82 .85 .88 .91 .93 .95 .97"), open_above=True)
ABSOLUTE_ESTIMATE = Scale(
    [0, *_powers_of_ten(-20, -11, 16), *_powers_of_ten(-40, 55, 64), *_powers_of_ten(14, 33, 16)],
    open_above=True,
)
OBSERVED = Scale(
    _numbers("0 .2 .3 .4 .5 .6 .65 .7 .75 .8 .85 .9 .95 1 1.05 1.1 1.15 1.2 1.3 1.4 1.5 1.6 1.8 2 2.5")
    + _numbers("3 4 5 7 10 20"),
    open_above=True,
)
# From the estimate to an end of its interval, in multiples of the larger of estimate and limit.
REACH = Scale(_numbers(".05 .1 .15 .22 .32 .45 .65 1"))

DIVERGENCE = Scale(
    _numbers("0 .5 .7 .8 .9 1 1.1 1.2 1.3 1.4 1.5 1.6 1.8 2 2.2 2.5 2.8 3.2 3.6 4 4.5 5 6 7 8 10 13 16 20")
    + _numbers("30 50"),
    open_above=True,
)
UNFAMILIAR = Scale(_numbers("0 .01 .02 .05 .1 .15 .2 .3 .4 .5 .6 .7 .8 .9 1"))
SUSPECT = _index(408)
SLOPE = Scale(_numbers("0 .2 .4 .5 .6 .7 .8 .9 1 1.1 1.2 1.4 1.6 2 3"), open_below=True, open_above=True)
INTERCEPT = Scale(
    _numbers("-3 -2 -1.5 -1 -.75 -.5 -.25 0 .25 .5 .75 1 1.5 2 3"), open_below=True, open_above=True
)
GROUP = _index(17)
GROUP_RISE = Scale(_numbers("0 .25 .5 1 1.5 2 3"), open_below=True, open_above=True)

# Since version 2.
VERIFIED = _counts(13, 512)
UNVERIFIED = _counts(7, 8)
BLIND_DAYS = _counts(7, 16)
RISE_SUM = Scale(  # a mean far below the reference is impossible, and one far above it is not
    [*(-rung for rung in reversed(_counts(9, 32).rungs[1:448])), *_counts(10, 32).rungs[:577]],
    open_below=True,
    open_above=True,
)
EPISODE_COUNT = _index(63)
SESSIONS_AGO = _counts(10, 64)
EPISODE_SESSIONS = _counts(8, 16)
DAYS_AGO = _counts(6, 8)
PEAK = Scale(
    [*(half / 2 for half in range(19)), *_numbers("10 11 12 13 14 16 18 20 24 28 32 40 50")], open_above=True
)
EPISODE_SUSPECT = _index(254)
EPISODE_GROUP = _index(14)
