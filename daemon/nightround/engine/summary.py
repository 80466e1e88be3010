"""The summary: everything that the screen, the log and the paper code are made from.

It holds sealed pools, session counts and alarms, and nothing else.
"""

from pydantic import Field

from nightround.engine import conditions
from nightround.engine.figures import Estimate
from nightround.engine.history import Episode, Totals, TrendPoint
from nightround.outcomes.observed import Calibration
from nightround.raised_alarm import RaisedAlarm
from nightround.stored import Part
from nightround.vocabulary import Cause, Level, Restart


class Share(Part):
    recent: float = Field(description="Over the recent sealed pools.")
    reference: float = Field(description="On the maker's reference data.")


class SudoFigures(Part):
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
    trusted: bool = Field(
        True, description="False where too many inputs are unfamiliar to trust the estimates."
    )
    sudo: SudoFigures | None = Field(
        description="Which ranges of the model's probability hold a mix of classes."
    )


class SessionCounts(Part):
    received: int = Field(0, description="How many the application has held.")
    verified: int = Field(0, description="How many were checked.")
    waiting: int = Field(0, description="How many wait in memory.")
    dropped: int = Field(0, description="How many went unchecked, or were lost before their pool was sealed.")
    dropped_by_cause: dict[Cause, int] = Field({}, description="The same, by cause.")

    @property
    def handled(self) -> int:
        return self.received - self.waiting

    def after(
        self, received: int = 0, verified: int = 0, dropped: int = 0, cause: Cause | None = None
    ) -> "SessionCounts":
        causes = self.dropped_by_cause
        return SessionCounts(
            received=self.received + received,
            verified=self.verified + verified,
            waiting=self.waiting + received - verified - dropped,
            dropped=self.dropped + dropped,
            dropped_by_cause=causes | {cause: causes.get(cause, 0) + dropped}
            if cause and dropped
            else causes,
        )


class Summary(Part):
    model: str = Field(description="The model's name.")
    tag: str = Field(description="Four hexadecimal digits that tell bundles apart.")
    pool: int = Field(description="How many patients fill a pool.")
    sessions: SessionCounts = Field(description="Counts of sessions under this bundle.")
    alarms: list[RaisedAlarm] = Field(description="The alarms that are raised.")
    acknowledged: list[str] = Field(description="Alarms that were raised and then acknowledged.")
    restart: Restart | None = Field(None, description="Why the recent figures last started afresh.")
    troubled: bool = Field(False, description="Whether the latest pool spoke strongly for a fault.")
    visits_since_pool: int = Field(0, description="How many verified visits no pool has judged.")
    silent: bool = Field(False, description="Whether the application has stopped sending sessions.")
    recent: Recent | None = Field(description="Figures from the recent sealed pools, once there are enough.")
    calibration: Calibration | None = Field(None, description="What late outcomes have shown.")
    installation: int = Field(
        0, description="A random mark, renewed when the history is new, restored or copied."
    )
    totals: Totals = Field(Totals(), description="Running totals, over all bundles.")
    episodes: list[Episode] = Field(
        [], description="Stretches in which an alarm found a fault, oldest first."
    )
    trend: list[TrendPoint] = Field([], description="The estimate over time. Older periods are longer.")

    @property
    def alarm_with_suspect(self) -> RaisedAlarm | None:
        return next((alarm for alarm in self.alarms if alarm.suspect), None)

    def level(self, running: bool) -> Level:
        return conditions.level(self, running)

    def reason(self, running: bool) -> str | None:
        """The name of what would keep the level from OK even without an alarm."""
        condition = conditions.unmet(self, running)
        return condition.name if condition else None
