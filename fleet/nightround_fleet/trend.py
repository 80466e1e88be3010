"""The small charts in the ranking. They share both axes, so that a rise across a bundle lines up."""

from datetime import date, timedelta
from typing import NamedTuple

from nightround_fleet.devices import Device
from nightround_fleet.survey import Survey

WIDTH, HEIGHT, MARGIN = 150, 40, 4
LOWEST, HIGHEST = -1, 3  # in tolerances; what lies beyond is drawn at the edge
FEWEST_DAYS, MOST_DAYS = 30, 730


class Trend(NamedTuple):
    path: str
    last: tuple[int, int]


class Trends:
    width, height = WIDTH, HEIGHT

    def __init__(self, survey: Survey) -> None:
        firsts = [
            date.fromisoformat(device.entries[0].visited) for device in survey.devices if device.entries
        ]
        self._days = min(max((survey.day - min(firsts, default=survey.day)).days, FEWEST_DAYS), MOST_DAYS)
        self.start = survey.day - timedelta(days=self._days)

    def of(self, device: Device) -> Trend | None:
        """The line breaks at a visit with no estimate: nothing is known there."""
        steps, last, is_drawing = [], None, False
        for entry in device.entries:
            day, rise = (date.fromisoformat(entry.visited) - self.start).days, entry.rise
            if rise is None or day < 0:
                is_drawing = False
                continue
            last = x, y = round(MARGIN + day / self._days * (WIDTH - 2 * MARGIN)), self.y(rise)
            steps.append(f" {x} {y}" if is_drawing else f"M{x} {y} {x} {y}")
            is_drawing = True
        return Trend("".join(steps), last) if last else None

    @staticmethod
    def y(rise: float) -> int:
        share = (HIGHEST - min(max(rise, LOWEST), HIGHEST)) / (HIGHEST - LOWEST)
        return round(MARGIN + share * (HEIGHT - 2 * MARGIN))
