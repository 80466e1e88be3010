"""What a replay found."""

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nightround.causes import CAUSE_IN_WORDS
from nightround.engine.conditions import unmet
from nightround.engine.engine import ClosedPool, Engine, News
from nightround.engine.figures import Estimate, first_error
from nightround.engine.summary import Recent, Summary
from nightround.errors import NightroundError
from nightround.raised_alarm import RaisedAlarm
from nightround.report import metric_rows, screen
from nightround_models.replaying.timeline import TimelinePoint
from nightround_models.results import PlottedResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

JSON_FIELDS = (
    "file",
    "sessions",
    "dropped",
    "reference_error",
    "estimated_error",
    "estimated_error_interval",
    "level",
    "reason",
    "alarms",
    "suspect",
    "direction",
    "figures",
    "calibration",
    "outcomes",
    "notes",
)


@dataclass(frozen=True)
class Replayed(PlottedResult):
    """Each field of the JSON is an attribute."""

    summary: Summary
    """As the device would have it after the last session."""
    whole: Recent | None
    """The same figures over all verified sessions, where the summary has only the latest pools."""
    news: News
    engine: Engine
    timeline: list[TimelinePoint] | None
    """Recorded only for a plot."""
    notes: list[str]
    file: str | None = None

    @property
    def raised(self) -> list[RaisedAlarm]:
        """In order, and again where an alarm grew graver."""
        return self.news.alarms

    @property
    def pools(self) -> list[ClosedPool]:
        """Of a long replay, only the latest."""
        return self.news.pools

    @property
    def sessions(self) -> int:
        return self.summary.sessions.received

    @property
    def dropped(self) -> dict[str, int]:
        return {str(cause): count for cause, count in self.summary.sessions.dropped_by_cause.items()}

    @property
    def level(self) -> str:
        return str(self.summary.level(running=True))

    @property
    def reason(self) -> str | None:
        """What would keep the level from OK even without an alarm."""
        return self.summary.reason(running=True)

    @property
    def alarms(self) -> dict[str, int]:
        """The session, from 1, that raised each alarm."""
        return {str(alarm.name): alarm.session for alarm in self.summary.alarms}

    @property
    def reference_error(self) -> float:
        return self.engine.bundle.manifest.metrics[0].reference

    @property
    def estimated_error(self) -> float | None:
        """Of the first output, or None if no session was verified."""
        return self._error.value if self._error else None

    @property
    def estimated_error_interval(self) -> list[float] | None:
        return [self._error.low, self._error.high] if self._error else None

    @property
    def suspect(self) -> str | int | None:
        alarm = self.summary.alarm_with_suspect
        return alarm.suspect.name if alarm and alarm.suspect else None

    @property
    def direction(self) -> str | None:
        alarm = self.summary.alarm_with_suspect
        return str(alarm.direction) if alarm and alarm.direction else None

    @property
    def figures(self) -> dict[str, Any] | None:
        return self.whole.model_dump(mode="json") if self.whole else None

    @property
    def calibration(self) -> dict[str, Any] | None:
        return self.summary.calibration.model_dump(mode="json") if self.summary.calibration else None

    @property
    def outcomes(self) -> list[dict[str, Any] | None]:
        return [each.model_dump(mode="json") if each else None for each in self.engine.outcome_reports()]

    def as_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in JSON_FIELDS}

    def rows(self) -> list[dict[str, Any]]:
        estimates = [*self.whole.estimates, *self.whole.subgroups] if self.whole else []
        return [
            {**each.model_dump(mode="json", exclude={"index"}), "group": each.group and each.group.name}
            for each in estimates
        ]

    def as_text(self) -> str:
        summary = self.summary
        lines = [self._title]
        if self.whole:
            lines += [row for rows in screen.figure_rows(self.whole, "whole file") for row in rows]
            lines += screen.diagnostic_rows(self.whole)
        if summary.calibration:
            lines += [row for rows in metric_rows.calibration_rows(summary.calibration) for row in rows]
        dropped = summary.sessions.dropped_by_cause
        notes = [f"{count} dropped: {CAUSE_IN_WORDS[cause]}." for cause, count in dropped.items()]
        notes += [f"{alarm.name} at session {alarm.session}: {alarm.finding}" for alarm in summary.alarms]
        if not summary.alarms and (condition := unmet(summary, running=True)):
            notes.append(f"After the last session: {condition.why}")
        notes += self.notes
        lines += [textwrap.fill(note, 100, initial_indent="  ", subsequent_indent="    ") for note in notes]
        return "\n".join(lines) + "\n"

    def draw(self, figure: "Figure") -> None:
        from nightround_models.replaying.plot import draw

        if self.timeline is None:
            raise NightroundError("This replay kept no timeline to draw. Replay again with plot=True.")
        draw(self, self._title, figure)

    @property
    def _title(self) -> str:
        return f"{self.file or self.summary.model}: {self.level}, {self.sessions} sessions"

    @property
    def _error(self) -> Estimate | None:
        return first_error(self.whole.estimates) if self.whole else None
