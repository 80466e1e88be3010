"""What every alarm has: sequential tests on sealed pools, the fields that they need, and its sentences."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from nightround.bundle.load import Bundle
from nightround.bundle.manifest import Advice
from nightround.raised_alarm import RaisedAlarm
from nightround.stats.alarms import STAKES, Detector
from nightround.stats.arrays import Bools, Floats, Ints
from nightround.stats.scores import Scores
from nightround.stats.tally import Pools
from nightround.stored import Named, Stored
from nightround.vocabulary import Level

CALL = "call the maker and read out the code."
RUN_DOCTOR = f"Run `sudo nightround doctor`, then {CALL}"
MIDDLE_STAKE = len(STAKES) // 2


class Test(NamedTuple):
    level: Level
    metric: int | None = None
    output: int | None = None


class PoolField(NamedTuple):
    """Something that a pool adds up. It must be bounded, and never an input's own value."""

    values: Floats
    """A row per session."""
    meaning: str
    """For the privacy officer."""
    is_evidence: bool = False
    """Whether the values are logs of e-values, which decoys must neither raise nor lower on average."""


class Batch(NamedTuple):
    """Pools as they are sealed, and their patients. These exist in RAM alone, and nothing may keep them."""

    pools: Pools
    patients: Scores
    starts: Ints
    """Each pool's first row of `patients`."""
    session: Ints
    """The number of each pool's last session."""


class Judgement(NamedTuple):
    evidence: Floats
    """Per pool, in nats: positive where it speaks for a fault."""
    tripped: Bools
    raised: list[RaisedAlarm]


class AlarmState(Stored):
    statistic: list[float] = Field([], description="Its tests' running evidence, from sealed pools only.")
    steps: list[int] = Field(
        [], description="For each input, a few whole steps of evidence that it is out of range or stuck."
    )


class Alarm:
    """An instance watches one cohort: everyone, or a subgroup. Most need only `evidence` and a headline."""

    name: ClassVar[str]
    headline: ClassVar[str]
    """One short sentence, for a reader who has only the paper code."""
    level: ClassVar[Level] = Level.WATCH
    remedy: ClassVar[str] = CALL.capitalize()
    per_subgroup: ClassVar[bool] = False
    from_inputs: ClassVar[bool] = True
    """Whether a file of inputs can raise it, as in `stress`."""
    from_outcomes: ClassVar[bool] = False
    about_model: ClassVar[bool] = True
    """False where it says only that the monitor cannot see."""
    shows_rise: ClassVar[bool] = False
    """Whether it says that the error has risen."""
    on_site: ClassVar[bool] = False
    """Whether a technician may be able to mend the cause."""

    def __init__(self, bundle: Bundle, group: int | None, rng: np.random.Generator) -> None:
        self.bundle, self.manifest, self.group, self.rng = bundle, bundle.manifest, group, rng
        self.baseline = bundle.statistics.baselines[0 if group is None else 1 + group]
        self.tests = self.list_tests()
        self.detector = Detector.fresh(np.full(len(self.tests), self.budget() / self.manifest.pool))

    def list_tests(self) -> list[Test]:
        return [Test(self.level)]

    def budget(self) -> float:
        """Each test's mean number of sessions between false alarms. The subgroups together take half."""
        halves = 2 if self.per_subgroup and self.manifest.groups else 1
        return self.manifest.sessions_between_false_alarms * len(self.tests) * halves

    def evidence(self, scores: Scores) -> Floats:
        """(sessions, tests, stakes), as from `nightround.stats.alarms.evidence`."""
        raise NotImplementedError

    def fields(self, scores: Scores) -> dict[str, PoolField]:
        meaning = f"The evidence for the alarm `{self.name}`."
        return {self._evidence_field: PoolField(self.evidence(scores), meaning, True)} if self.tests else {}

    def log_returns(self, pools: Pools) -> Floats:
        """(pools, tests, stakes)"""
        return pools.net(self._evidence_field)

    def judge(self, batch: Batch) -> Judgement:
        returns = self.log_returns(batch.pools)
        tripped = self.detector.scan(returns, np.maximum(batch.pools.sessions, 1) / self.manifest.pool)
        raised = [
            self.explain(test, batch, pool)
            for test, trips in zip(self.tests, tripped.T, strict=True)
            for pool in first_and_last(trips)
        ]
        return Judgement(returns[:, :, MIDDLE_STAKE].max(axis=1), np.asarray(tripped.any(axis=1)), raised)

    def explain(self, test: Test, batch: Batch, pool: int) -> RaisedAlarm:
        return self.raised(int(batch.session[pool]), test)

    def raised(self, session: int, test: Test | None = None, **details: Any) -> RaisedAlarm:
        manifest, test = self.manifest, test or Test(self.level)
        advice = manifest.advice.get(self.name, Advice())
        names_output = test.output is not None and len(manifest.outputs) > 1
        alarm = RaisedAlarm(
            name=self.name,
            level=test.level,
            session=session,
            kind=None if test.metric is None else manifest.metrics[test.metric].kind,
            output=manifest.outputs[test.output or 0].name if names_output else None,
            group=None if self.group is None else Named(index=self.group, name=manifest.groups[self.group]),
            action=advice.action,
            contact=advice.contact,
            **{"remedy": self.remedy, **details},
        )
        return alarm if alarm.finding else alarm.model_copy(update={"finding": self.finding(alarm)})

    @classmethod
    def finding(cls, alarm: RaisedAlarm) -> str:
        """For a technician, who knows no machine learning."""
        return cls.headline

    def state(self) -> AlarmState:
        return AlarmState(statistic=self.detector.statistic.ravel().tolist())

    def restore(self, saved: AlarmState) -> None:
        """Tests that another release laid out otherwise start afresh."""
        if len(saved.statistic) == self.detector.statistic.size:
            self.detector.statistic = np.reshape(saved.statistic, self.detector.statistic.shape)

    def restart(self) -> None:
        self.detector.restart()

    @property
    def _evidence_field(self) -> str:
        return f"{self.name}_evidence"


def first_and_last(trips: Bools) -> list[int]:
    """The first raises an alarm, and the last brings its explanation up to date."""
    pools = np.flatnonzero(trips).tolist()
    return sorted({*pools[:1], *pools[-1:]})


def the_model(alarm: RaisedAlarm) -> str:
    return f'The model\'s output "{alarm.output}"' if alarm.output else "The model"
