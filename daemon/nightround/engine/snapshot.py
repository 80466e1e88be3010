"""What the engine keeps across a restart: session counts, sealed pools, and what follows from those.

Sums and tests are stored by name, so that a release with another alarm or metric can go on from them.
"""

from pydantic import Field, NonNegativeInt, model_validator

from nightround.alarms import AlarmState
from nightround.engine.summary import SessionCounts
from nightround.outcomes.state import OutcomeState
from nightround.raised_alarm import RaisedAlarm
from nightround.stats.tally import SMALLEST_POOL
from nightround.stored import Stored
from nightround.vocabulary import Restart


class StoredPool(Stored):
    sessions: int = Field(description="How many sessions it covers. A subgroup's count is blurred by decoys.")
    decoys: NonNegativeInt = Field(description="How many decoys are mixed in.")
    sums: dict[str, list[float]] = Field(description="Sums over all of them.")

    @model_validator(mode="after")
    def _large_enough(self) -> "StoredPool":
        if self.sessions + self.decoys < SMALLEST_POOL:
            raise ValueError(f"a pool covers at least {SMALLEST_POOL} sessions and decoys")
        return self


class CohortState(Stored):
    pools: NonNegativeInt = Field(description="How many pools have been sealed.")
    recent: list[StoredPool] = Field(
        description="The latest sealed pools, oldest first. Small ones are merged."
    )
    total: StoredPool | None = Field(description="All sealed pools added up.")
    alarms: dict[str, AlarmState] = Field(description="Each alarm's tests.")
    troubled: bool = Field(False, description="Whether the latest pool spoke strongly for a fault.")


class Snapshot(Stored):
    counts: SessionCounts = Field(description="Counts of sessions.")
    unsealed: NonNegativeInt = Field(0, description="How many verified sessions a power cut would take.")
    visits_since_pool: NonNegativeInt = Field(0, description="How many verified visits no pool has judged.")
    cohorts: list[CohortState] = Field(description="Everyone, then each subgroup in the bundle's order.")
    alarms: list[RaisedAlarm] = Field(description="The alarms that are raised.")
    acknowledged: list[str] = Field(description="Alarms that were raised and then acknowledged.")
    restart: Restart | None = Field(None, description="Why the recent figures last started afresh.")
    outcomes: list[OutcomeState] = Field(description="What late outcomes have shown, for each output.")
