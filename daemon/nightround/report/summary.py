"""The summary: everything that the screen, the log and the paper code are made from.

It holds full pools, session counts and alarms, and nothing else.
"""

from pydantic import BaseModel, ConfigDict, Field

from nightround.vocabulary import AlarmName, Cause, Direction, Level, MeasureKind


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, defer_build=True)


class Named(Part):
    """A channel or a subgroup: the paper code carries its index, the screen shows its name."""

    index: int = Field(description="Its place in the bundle's list.")
    name: str | int = Field(description="Its name in the bundle.")


class Estimate(Part):
    """One tolerance of the risk file, and the recent sessions beside it."""

    index: int = Field(description="Its place among the bundle's measures.")
    output: str = Field(description="The model output that it concerns.")
    kind: MeasureKind = Field(description="Error, sensitivity or specificity.")
    unit: str | None = Field(description="The target's unit, or None for a rate.")
    reference: float = Field(description="Its value on the maker's reference data.")
    limit: float = Field(description="The most that the risk file allows.")
    value: float = Field(description="Its estimate over the recent full pools.")
    low: float = Field(description="The lower end of the estimate's 90% interval.")
    high: float = Field(description="The upper end of that interval.")
    group: Named | None = Field(None, description="The subgroup that it concerns, if not everyone.")

    @property
    def rise(self) -> float:
        """In tolerances above the reference."""
        return (self.value - self.reference) / (self.limit - self.reference)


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


class Observed(Part):
    """What late outcomes have shown. Only a model of two classes has more than the observed error."""

    outcomes: int = Field(description="How many sessions' outcomes have arrived.")
    observed_error: float = Field(description="The model's error on about the last hundred of them.")
    slope: float | None = Field(None, description="The calibration slope; 1 is ideal.")
    intercept: float | None = Field(None, description="The calibration intercept; 0 is ideal.")
    slope_standard_error: float | None = Field(None, description="How uncertain the slope is.")
    intercept_standard_error: float | None = Field(None, description="How uncertain the intercept is.")
    certified_log_loss: float | None = Field(None, description="The certified probabilities' mean log loss.")
    revised_log_loss: float | None = Field(None, description="The same, had they been recalibrated.")
    regret: float | None = Field(None, description="What recalibrating would have cost; negative is a gain.")
    regret_bound: float | None = Field(None, description="The most that theory lets it cost.")


class Calibration(Observed):
    measure: int = Field(description="The output's error, by its place among the bundle's measures.")
    output: str | None = Field(None, description="The output's name, where the model has several.")
    unit: str | None = Field(description="The target's unit, or None for a rate.")
    groups: dict[str, Observed] = Field({}, description="The same for each subgroup, highest error first.")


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
