"""The parts of the engine's state that may be stored.

The descriptions are shown to the privacy officer by `audit`.
"""

from pydantic import Field, InstanceOf, NonNegativeInt

from nightround.stats.tally import Tally
from nightround.stored import Stored
from nightround.vocabulary import AlarmName, Cause, Direction, Level


class Counts(Stored):
    received: NonNegativeInt = Field(0, description="How many sessions the application has held.")
    verified: NonNegativeInt = Field(0, description="How many of them were checked and entered a pool.")
    dropped: dict[Cause, NonNegativeInt] = Field({}, description="How many went unchecked, by cause.")

    @property
    def waiting(self) -> int:
        return self.received - self.verified - sum(self.dropped.values())


class Alarm(Stored):
    """Indexes refer to the bundle's lists of measures, outputs, groups and channels."""

    name: AlarmName = Field(description="Which alarm is raised.")
    level: Level = Field(description="WATCH or ALERT.")
    session: NonNegativeInt = Field(description="How many sessions had been handled when it was raised.")
    measure: int | None = Field(None, description="The tolerance that it concerns.")
    output: int | None = Field(None, description="The model output that it concerns.")
    group: int | None = Field(None, description="The subgroup that it concerns, if not everyone.")
    channel: int | None = Field(None, description="The input that moved most, over several sessions.")
    direction: Direction | None = Field(None, description="Which way that input moved.")
    drift: bool = Field(False, description="Whether recent inputs were unlike the reference.")
    cause: Cause | None = Field(None, description="Why the monitor could not see.")


class CohortState(Stored):
    """The pools of everyone, or of one subgroup."""

    pools: NonNegativeInt = Field(description="How many pools have filled.")
    open: InstanceOf[Tally] | None = Field(description="The pool now filling: coarse sums, with decoys.")
    recent: list[InstanceOf[Tally]] = Field(description="The last full pools, oldest first.")
    total: InstanceOf[Tally] | None = Field(description="All full pools added up.")
    wealth: list[float] = Field(description="The alarms' running evidence, from full pools only.")
