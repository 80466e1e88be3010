"""The summary: everything that the screen, the log and the paper code are made from.

It holds full pools, session counts and alarms, and nothing else.
"""

from pydantic import Field

from nightround.engine.figures import Calibration, Estimate
from nightround.stored import Named, Part
from nightround.vocabulary import AlarmName, Cause, Direction, Level, MeasureKind


class Share(Part):
    recent: float = Field(description="Over the recent full pools.")
    reference: float = Field(description="On the maker's reference data.")


class Sudo(Part):
    mixed: Share | None = Field(description="The share of predictions in mixed ranges, once assessable.")
    verdicts: list[str] = Field(
        description="For ten ranges of probability: reliable, mixed or not assessable."
    )
    discrepancies: list[float | None] = Field(
        description="For each range, how clearly its cases are of one class."
    )
    trusted: bool = Field(True, description="False where too many recent inputs lie outside the reference.")


class Recent(Part):
    sessions: int = Field(description="How many sessions these pools cover.")
    estimates: list[Estimate] = Field(description="The estimated error for each tolerance, worst first.")
    subgroups: list[Estimate] = Field(description="Each subgroup's worst measure, worst first.")
    divergence: float = Field(description="How far the verifiers disagree, as a multiple of the reference.")
    divergence_limit: float | None = Field(description="The most divergence that the risk file allows.")
    disagreement: Share | None = Field(description="Sessions that the verifiers would decide differently.")
    unfamiliar: Share = Field(description="The share of sessions with inputs unlike the reference.")
    sudo: Sudo | None = Field(description="Which ranges of the model's probability hold a mix of classes.")


class Sessions(Part):
    received: int = Field(description="How many the application has held.")
    verified: int = Field(description="How many were checked and entered a pool.")
    waiting: int = Field(description="How many wait in memory.")
    dropped: int = Field(description="How many went unchecked.")
    dropped_by_cause: dict[Cause, int] = Field(description="The same, by cause.")


class RaisedAlarm(Part):
    name: AlarmName = Field(description="Which alarm is raised.")
    level: Level = Field(description="WATCH or ALERT.")
    session: int = Field(description="How many sessions had been handled when it was raised.")
    kind: MeasureKind | None = Field(None, description="The kind of tolerance that it concerns.")
    output: str | None = Field(None, description="Named only where the model has several.")
    group: Named | None = Field(None, description="The subgroup that it concerns, if not everyone.")
    suspect: Named | None = Field(None, description="The input that moved most, over several sessions.")
    image: bool = Field(False, description="Whether that input is a row or a colour of an image.")
    direction: Direction | None = Field(None, description="Which way that input moved.")
    drift: bool = Field(False, description="Whether recent inputs were unlike the reference.")
    cause: Cause | None = Field(None, description="Why the monitor could not see.")
    action: str | None = Field(None, description="What the maker says to do.")
    contact: str | None = Field(None, description="Whom the maker says to call.")


class Summary(Part):
    model: str = Field(description="The model's name.")
    tag: str = Field(description="Four hexadecimal digits that tell bundles apart.")
    pool: int = Field(description="How many sessions fill a pool.")
    sessions: Sessions = Field(description="Counts of sessions.")
    alarms: list[RaisedAlarm] = Field(description="The alarms that are raised.")
    acknowledged: list[AlarmName] = Field(description="Alarms that were raised and then acknowledged.")
    unproven: bool = Field(
        False, description="Whether no session has been verified since `coverage` was acknowledged."
    )
    recent: Recent | None = Field(description="Figures from the recent full pools, once there is one.")
    calibration: Calibration | None = Field(None, description="What late outcomes have shown.")

    @property
    def alarm_with_suspect(self) -> RaisedAlarm | None:
        return next((alarm for alarm in self.alarms if alarm.suspect), None)

    def level(self, running: bool) -> Level:
        for level in (Level.ALERT, Level.WATCH):
            if any(alarm.level is level for alarm in self.alarms):
                return level
        return Level.OK if running and self.recent and not self.unproven else Level.UNKNOWN
