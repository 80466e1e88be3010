"""What the engine keeps across a restart. Nothing else of it may reach the disk."""

from pydantic import Field

from nightround.engine.state import Alarm, CohortState, Counts
from nightround.outcomes.tracker import OutcomeState
from nightround.stored import Stored
from nightround.vocabulary import AlarmName


class Snapshot(Stored):
    counts: Counts = Field(description="Counts of sessions.")
    cohorts: list[CohortState] = Field(description="Everyone, then each subgroup in the bundle's order.")
    alarms: list[Alarm] = Field(description="The alarms that are raised.")
    acknowledged: list[AlarmName] = Field(description="Alarms that were raised and then acknowledged.")
    unproven: bool = Field(
        False, description="Whether no session has been verified since `coverage` was acknowledged."
    )
    coverage_wealth: list[float] = Field(description="Running evidence that too many sessions are dropped.")
    outcomes: list[OutcomeState] = Field(description="What late outcomes have shown, for each output.")
