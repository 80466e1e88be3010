"""The summary: everything that the screen, the log and the paper code are made from.

It holds full pools, session counts and alarms, and nothing else.
"""

from pydantic import BaseModel, ConfigDict, Field

from nightround.vocabulary import AlarmName, Cause, Direction, Level, MeasureKind


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True, defer_build=True)


class Named(Part):
    """A channel or a subgroup: the paper code carries its index, the screen shows its name."""

    index: int
    name: str | int


class Estimate(Part):
    """One tolerance of the risk file, and the recent sessions beside it."""

    index: int = Field(description="Its place among the bundle's measures.")
    output: str
    kind: MeasureKind
    unit: str | None = Field(description="The target's unit, or None for a rate.")
    reference: float
    limit: float
    value: float
    low: float
    high: float
    group: Named | None = None

    @property
    def rise(self) -> float:
        """In tolerances above the reference."""
        return (self.value - self.reference) / (self.limit - self.reference)


class Share(Part):
    recent: float
    reference: float


class Sudo(Part):
    mixed: Share | None = Field(description="The share of predictions in mixed ranges, once assessable.")
    verdicts: list[str] = Field(description="For each of the ten ranges of probability.")
    discrepancies: list[float | None]


class Recent(Part):
    sessions: int
    estimates: list[Estimate] = Field(description="Worst first.")
    subgroups: list[Estimate] = Field(description="Each subgroup's worst measure, worst first.")
    divergence: float = Field(description="The worst output's, as a multiple of the reference's.")
    divergence_limit: float | None
    disagreement: Share | None = Field(description="Sessions that the verifiers would decide differently.")
    unfamiliar: Share
    sudo: Sudo | None


class Calibration(Part):
    """What late outcomes have shown."""

    measure: int
    outcomes: int
    observed_error: float
    unit: str | None
    slope: float | None
    intercept: float | None


class Sessions(Part):
    received: int
    verified: int
    waiting: int
    dropped: int
    dropped_by_cause: dict[Cause, int]


class RaisedAlarm(Part):
    name: AlarmName
    level: Level
    session: int
    kind: MeasureKind | None = None
    output: str | None = Field(None, description="Named only where the model has several.")
    group: Named | None = None
    suspect: Named | None = None
    direction: Direction | None = None
    drift: bool = False
    cause: Cause | None = None
    action: str | None = None
    contact: str | None = None


class Summary(Part):
    model: str
    tag: str = Field(description="Four hexadecimal digits that tell bundles apart.")
    pool: int
    sessions: Sessions
    alarms: list[RaisedAlarm]
    acknowledged: list[AlarmName]
    recent: Recent | None = Field(description="None before the first full pool.")
    calibration: Calibration | None = None

    @property
    def alarm_with_suspect(self) -> RaisedAlarm | None:
        return next((alarm for alarm in self.alarms if alarm.suspect), None)

    def level(self, running: bool) -> Level:
        for level in (Level.ALERT, Level.WATCH):
            if any(alarm.level is level for alarm in self.alarms):
                return level
        return Level.OK if running and self.recent else Level.UNKNOWN
