"""The episodes and a chart of the estimate, in plain ASCII."""

import math
import textwrap
from bisect import bisect_right
from collections.abc import Iterator

from nightround.engine.history import Episode, TrendPoint
from nightround.engine.summary import Summary
from nightround.report.screen import WIDTH, to_ascii

COLUMNS, ROWS = 60, 10
MARGIN = 12


def render(summary: Summary, device: int) -> str:
    totals = summary.totals
    lines = [
        f"NIGHTROUND   device {device or 'not set'}   history",
        "",
        f"Sessions: {totals.verified:,} verified, {totals.dropped:,} dropped. Days run: {totals.days:,}.",
        *(
            [f"On {totals.blind_days:,} of those days the monitor could not see."]
            if totals.blind_days
            else []
        ),
        "",
        *(_chart(summary.trend, summary.episodes) if summary.trend else ["No pool has been sealed yet."]),
        "",
        *(line for episode in summary.episodes for line in _episode(episode)),
        *([] if summary.episodes else ["No episodes."]),
    ]
    return to_ascii("\n".join(lines))


def _chart(trend: list[TrendPoint], episodes: list[Episode]) -> Iterator[str]:
    starts = [period.first_session for period in trend]
    first, last = starts[0], starts[-1] + trend[-1].sessions - 1
    sessions = [first + (last - first) * (column + 0.5) / COLUMNS for column in range(COLUMNS)]
    rises = [trend[max(bisect_right(starts, session) - 1, 0)].rise for session in sessions]
    step = 2 ** math.ceil(math.log2(max(*rises, 2) / (ROWS - 2)))
    top = math.ceil(max(*rises, 2) / step)
    labels = {round(1 / step): "limit", 0: "reference"}
    yield "Estimated error, in tolerances above the reference"
    for row in range(top, -2, -1):
        blank = "." if row in labels else " "
        marks = "".join("*" if max(round(rise / step), -1) == row else blank for rise in rises)
        yield f"{labels.get(row, f'{row * step:+g}'):>{MARGIN - 2}} |{marks}".rstrip()
    spans = [range(each.first_session, each.first_session + max(each.sessions, 1)) for each in episodes]
    axis = "".join("=" if any(round(session) in span for span in spans) else "-" for session in sessions)
    yield f"{'':{MARGIN - 1}}+{axis}"
    yield f"{'session':>{MARGIN - 2}}  {first:<{COLUMNS // 2},}{last:>{COLUMNS // 2},}"
    yield f"{'':{MARGIN}}{trend[0].date:<{COLUMNS // 2}}{trend[-1].date:>{COLUMNS // 2}}"
    if episodes:
        yield f"{'':{MARGIN}}= marks an episode. Dates are by the device's clock."


def _episode(episode: Episode) -> list[str]:
    length = f", for about {episode.sessions:,} sessions" if episode.sessions else ""
    sentences = [
        f"From about session {episode.first_session:,} ({episode.date}){length}.",
        f"Alarms: {', '.join(episode.alarms)}.",
    ]
    if episode.peak_rise is not None:
        sentences.append(f"The estimate peaked at {episode.peak_rise:+.1f} tolerances.")
    if episode.suspect:
        sentences.append(f'Suspect: input "{episode.suspect.name}" ({episode.direction or "unfamiliar"}).')
    if episode.group:
        sentences.append(f'Group: "{episode.group.name}".')
    detail = textwrap.wrap(" ".join(sentences), WIDTH, initial_indent="  ", subsequent_indent="  ")
    return [f"Episode {episode.number}: {episode.level}, {episode.state}", *detail]
