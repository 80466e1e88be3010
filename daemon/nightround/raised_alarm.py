"""An alarm that is raised, as it is stored and shown. It is whole without its bundle, and outlasts it."""

from pydantic import Field

from nightround.stored import Named, Part
from nightround.vocabulary import Cause, Direction, Level


class RaisedAlarm(Part):
    name: str = Field(description="Which alarm is raised.")
    level: Level = Field(description="WATCH or ALERT.")
    session: int = Field(description="How many sessions had been handled when it was raised.")
    kind: str | None = Field(None, description="The metric that it concerns.")
    output: str | None = Field(None, description="Named only where the model has several.")
    group: Named | None = Field(None, description="The subgroup that it concerns, if not everyone.")
    suspect: Named | None = Field(None, description="The input that moved most, over several patients.")
    direction: Direction | None = Field(None, description="Which way that input moved.")
    drift: bool = Field(False, description="Whether recent inputs were unlike the reference.")
    cause: Cause | None = Field(None, description="Why the monitor could not see.")
    earlier_bundle: str | None = Field(None, description="The bundle that raised it, if not the one in use.")
    finding: str = Field("", description="The fields above, as a sentence.")
    remedy: str = Field("", description="What a technician can do about it.")
    action: str | None = Field(None, description="What the maker says to do instead.")
    contact: str | None = Field(None, description="Whom the maker says to call.")

    @property
    def gravity(self) -> tuple[bool, bool]:
        return self.level is Level.ALERT, self.group is None

    @property
    def sentence(self) -> str:
        """One line for the log."""
        contact = f" Contact: {self.contact}" if self.contact else ""
        return f"{self.level} {self.name}: {self.finding} {self.action or self.remedy}{contact}"
