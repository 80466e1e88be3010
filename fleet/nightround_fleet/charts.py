"""Where the page's marks go. Heights are in tolerances, so the limit is one line for every device."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from nightround_fleet.devices import FleetDevice
from nightround_fleet.intervals import DateRange
from nightround_fleet.trends import Step

FEWEST_DAYS = 30


class Sparkline(NamedTuple):
    path: str
    last: tuple[int, int] | None
    episodes: list[tuple[int, int]]
    """From where to where each one reaches."""


class Plot(NamedTuple):
    period: DateRange
    left: int
    right: int
    top: int
    bottom: int
    lowest: float
    highest: float

    def x(self, day: date) -> int:
        days = max((self.period.last - self.period.first).days, FEWEST_DAYS)
        share = min(max(1 - (self.period.last - day).days / days, 0), 1)
        return round(self.left + share * (self.right - self.left))

    def y(self, rise: float) -> int:
        """What lies beyond the plot is drawn at its edge."""
        share = (self.highest - min(max(rise, self.lowest), self.highest)) / (self.highest - self.lowest)
        return round(self.top + share * (self.bottom - self.top))


def sparkline_plot(period: DateRange) -> Plot:
    """All share both axes, so that a rise across a bundle lines up."""
    return Plot(period, left=4, right=146, top=4, bottom=36, lowest=-1, highest=3)


def sparkline(plot: Plot, device: FleetDevice) -> Sparkline:
    """The line breaks at a visit with no estimate: nothing is known there."""
    steps, last, is_drawing = [], None, False
    for entry in device.entries:
        if (rise := entry.reading.rise) is None or entry.day < plot.period.first:
            is_drawing = False
            continue
        last = x, y = plot.x(entry.day), plot.y(rise)
        steps.append(f" {x} {y}" if is_drawing else f"M{x} {y} {x} {y}")
        is_drawing = True
    episodes = [each for each in device.findings if each.episode and each.ended >= plot.period.first]
    return Sparkline("".join(steps), last, [(plot.x(each.began), plot.x(each.ended)) for each in episodes])


def bundle_plot(period: DateRange, steps: Sequence[Step]) -> Plot:
    """An interval from two devices can be so wide that it would flatten the rest, so it may be cut off."""
    means = [step.mean.value for step in steps]
    lowest = max(min(-0.5, *(step.mean.low or 0 for step in steps)), min(0, *means) - 1.5)
    highest = min(max(1.5, *(step.mean.high or 0 for step in steps), *means), max(1, *means) + 1.5)
    return Plot(period, left=104, right=600, top=8, bottom=160, lowest=min(lowest, *means), highest=highest)


def step_label(step: Step) -> str:
    first, last = step.period.first, step.period.last
    if (first.year, first.month) == (last.year, last.month):
        return f"{first:%b %Y}"
    return f"{first:%b}\u2013{last:%b %Y}"
