"""The story of an installation, over all its bundles. It follows from sealed pools and counts alone."""

from enum import StrEnum

from pydantic import Field

from nightround.stored import Named, Part
from nightround.vocabulary import Direction, Level


class EpisodeState(StrEnum):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    OVER = "over"


class Episode(Part):
    number: int = Field(description="Counts the episodes from 1.")
    first_session: int = Field(description="The session at which it probably began, counted from 1.")
    first_day: int = Field(description="The day of running on which it probably began, counted from 1.")
    date: str = Field(description="That day, by the device's clock.")
    sessions: int = Field(0, description="How many sessions it has probably affected.")
    peak_rise: float | None = Field(None, description="The highest estimate in it, in tolerances of rise.")
    peak_estimate: float | None = Field(None, description="The same, in the error's own unit.")
    alarms: list[str] = Field([], description="The alarms that it raised, the gravest first.")
    level: Level = Field(Level.WATCH, description="The gravest one's level.")
    state: EpisodeState = Field(
        EpisodeState.OPEN, description="Open, acknowledged, or over once later pools show no trouble."
    )
    suspect: Named | None = Field(None, description="The input that moved most, over several patients.")
    direction: Direction | None = Field(None, description="Which way that input moved.")
    group: Named | None = Field(None, description="The subgroup that it concerns, if not everyone.")


class TrendPoint(Part):
    first_session: int = Field(description="Its first session, counted from 1.")
    date: str = Field(description="The day on which its first pool was sealed, by the device's clock.")
    sessions: int = Field(description="How many sessions its pools cover.")
    rise: float = Field(description="Their estimated error, in tolerances above the reference.")
    estimate: float = Field(description="The same, in the error's own unit.")

    def __add__(self, later: "TrendPoint") -> "TrendPoint":
        sessions = self.sessions + later.sessions
        share = later.sessions / sessions
        return self.model_copy(
            update={
                "sessions": sessions,
                "rise": self.rise + share * (later.rise - self.rise),
                "estimate": self.estimate + share * (later.estimate - self.estimate),
            }
        )


class Totals(Part):
    received: int = Field(0, description="How many sessions the application has held.")
    verified: int = Field(0, description="How many were checked.")
    dropped: int = Field(0, description="How many went unchecked.")
    pooled: int = Field(0, description="How many the sealed pools cover.")
    rise_sum: float = Field(
        0, description="Their estimated error above the reference in tolerances, added up."
    )
    days: int = Field(0, description="On how many days the monitor has run.")
    blind_days: int = Field(0, description="On how many of those it could not see.")
