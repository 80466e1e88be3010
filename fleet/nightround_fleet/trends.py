"""A bundle's estimate over time, its test for a trend, and the change that a new bundle brought.

The device is the unit throughout: its sessions share a sensor and a ward, so they are not independent.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from statistics import NormalDist, median
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from nightround.report.code.describe import error_text
from nightround_fleet.devices import FleetDevice, Stretch
from nightround_fleet.intervals import DateRange

CONFIDENCE = 0.9
SIGNIFICANCE = 0.05
FEWEST_INTERVALS_FOR_A_TREND = 3
MOST_STEPS = 24


class MetricScale(NamedTuple):
    """Turns tolerances of a bundle's first metric into its own unit."""

    reference: float
    limit: float
    absolute: bool
    label: str

    def error(self, rise: float) -> float:
        return self.reference + rise * (self.limit - self.reference)

    def text(self, rise: float) -> str:
        error = max(0, self.error(rise))
        return error_text(error if self.absolute else min(error, 1), self.absolute)

    def change_text(self, change: float) -> str:
        return f"{change:+.3g}" if self.absolute else f"{100 * change:+.1f}"


class Mean(NamedTuple):
    """Over devices, with Student's interval. One device gives none."""

    value: float
    low: float | None
    high: float | None
    devices: int


class Trend(NamedTuple):
    slope: float
    """In tolerances a year."""
    p: float
    devices: int

    @property
    def is_significant(self) -> bool:
        return self.p < SIGNIFICANCE


class Step(NamedTuple):
    period: DateRange
    mean: Mean
    sessions: int


@dataclass(frozen=True)
class BundleHistory:
    tag: str
    steps: Sequence[Step]
    trend: Trend | None


class BundleChange(NamedTuple):
    """On the devices that ran both, each in its own bundle's tolerances."""

    old: str
    new: str
    before: Sequence[float]
    after: Sequence[float]


def mean_of(values: Sequence[float]) -> Mean:
    mean, count = float(np.mean(values)), len(values)
    if count < 2:
        return Mean(mean, None, None, count)
    reach = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2) * np.std(values, ddof=1) / count**0.5)
    return Mean(mean, mean - reach, mean + reach, count)


def regional_kendall(series: Iterable[Sequence[tuple[float, float]]]) -> Trend | None:
    """The Mann-Kendall test summed over series of (year, value), two-sided, with Sen's slope."""
    score, variance, slopes = 0.0, 0.0, []
    for points in series:
        if (count := len(points)) < FEWEST_INTERVALS_FOR_A_TREND:
            continue
        years, values = np.array(points).T
        earlier, later = np.triu_indices(count, 1)
        run, rise = years[later] - years[earlier], values[later] - values[earlier]
        ties = np.unique(values, return_counts=True)[1]
        score += np.sum(np.sign(run * rise))
        variance += (count * (count - 1) * (2 * count + 5) - np.sum(ties * (ties - 1) * (2 * ties + 5))) / 18
        slopes.append(rise[run != 0] / run[run != 0])
    if not sum(map(len, slopes)):
        return None
    z = max(0, abs(score) - 1) / variance**0.5 if variance else 0
    return Trend(float(np.median(np.concatenate(slopes))), 2 * NormalDist().cdf(-z), len(slopes))


def bundle_histories(devices: Iterable[FleetDevice], period: DateRange) -> list[BundleHistory]:
    """The steps hold every session. The trend leaves out faults that a suspect input explains."""
    members: dict[str, list[list[Stretch]]] = defaultdict(list)
    for device in devices:
        for tag, stretches in device.stretches.items():
            members[tag].append(stretches)
    return [
        BundleHistory(
            tag,
            list(_steps(histories, period)),
            regional_kendall(
                [(each.year, each.rise) for each in own if not each.has_fault] for own in histories
            ),
        )
        for tag, histories in members.items()
    ]


def bundle_changes(devices: Iterable[FleetDevice]) -> list[BundleChange]:
    """Faults that a suspect input explains are left out, since no bundle caused or mended them."""
    pairs: dict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
    for device in devices:
        means = device.mean_rises(with_faults=False)
        for old, new in pairwise(means):
            pairs[old, new].append((means[old], means[new]))
    return [BundleChange(*tags, *zip(*means, strict=True)) for tags, means in pairs.items()]


def _steps(histories: Sequence[Sequence[Stretch]], period: DateRange) -> Iterator[Step]:
    """Calendar months, quarters or years: no finer than the visits, which are all that a code resolves."""
    usual_gap = median(each.interval.days for own in histories for each in own)
    months = 1 if usual_gap <= 45 else 3
    if (period.last - period.first).days > MOST_STEPS * 30 * months:
        months = 3 if months == 1 and (period.last - period.first).days <= MOST_STEPS * 90 else 12
    spans = list(_calendar(period, months))
    sums = np.zeros((2, len(spans), len(histories)))
    for device, own in enumerate(histories):
        for each in own:
            first, last = (
                _step_of(day, period, months) for day in (each.interval.start, each.interval.entry.day)
            )
            for step in range(max(first, 0), min(last + 1, len(spans))):
                weight = each.sessions * each.interval.share_in(spans[step])
                sums[0, step, device] += weight
                sums[1, step, device] += weight * each.rise
    for span, weights, rises in zip(spans, *sums, strict=True):
        if (seen := weights >= 1).any():
            yield Step(span, mean_of(rises[seen] / weights[seen]), round(weights.sum()))


def _step_of(day: date, period: DateRange, months: int) -> int:
    return _month(day) // months - _month(period.first) // months


def _month(day: date) -> int:
    return 12 * day.year + day.month - 1


def _calendar(period: DateRange, months: int) -> Iterator[DateRange]:
    numbers = range(_month(period.first) // months * months, _month(period.last) + months + 1, months)
    for start, end in pairwise(date(number // 12, number % 12 + 1, 1) for number in numbers):
        yield DateRange(max(start, period.first), min(end - timedelta(days=1), period.last))
