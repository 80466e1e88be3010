"""The engine: scored sessions in, pools and alarms out. It has no files, no clock and no models."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

from nightround.bundle.load import Bundle
from nightround.engine import observed, summarise
from nightround.engine.cohort import Cohort
from nightround.engine.coverage import Coverage
from nightround.engine.fields import Test
from nightround.engine.snapshot import Snapshot
from nightround.engine.state import Alarm, Counts
from nightround.engine.summary import RaisedAlarm, Summary
from nightround.outcomes.pairs import OutcomePairs
from nightround.outcomes.tracker import OutcomeReport, OutcomeTracker
from nightround.scoring.scored import CAUSES, NO_CHANNEL, VERIFIED, Scored
from nightround.stats import novelty
from nightround.stats.tally import Tally
from nightround.vocabulary import AlarmName, Cause, Direction, Level

POOLS_BEHIND_AN_ALARM = 3
DIRECTIONS = {
    (novelty.LEVEL, True): Direction.ABOVE,
    (novelty.LEVEL, False): Direction.BELOW,
    (novelty.SPREAD, True): Direction.MORE_VARIABLE,
    (novelty.SPREAD, False): Direction.FLATTER,
    (novelty.MISSING, True): Direction.MISSING,
}


class ClosedPool(NamedTuple):
    cohort: int
    """0 for everyone, then the subgroups."""
    number: int
    """From 1, within the cohort."""
    tally: Tally


@dataclass
class News:
    alarms: list[RaisedAlarm] = field(default_factory=list)
    pools: list[ClosedPool] = field(default_factory=list)


class Engine:
    def __init__(self, bundle: Bundle, saved: Snapshot | None = None, *, seed: int | None = None) -> None:
        """A `seed` makes the decoys repeatable, and so no secret: it is for the maker's own files only."""
        self.bundle = bundle
        manifest = bundle.manifest
        rng = np.random.default_rng(seed)
        self.cohorts = [
            Cohort(manifest, baseline, index - 1 if index else None, rng)
            for index, baseline in enumerate(bundle.statistics.baselines)
        ]
        self.counts = Counts()
        self._coverage = Coverage(manifest.sessions_between_false_alarms)
        self._trackers = [
            OutcomeTracker(
                output.task,
                baseline,
                manifest.pool,
                manifest.sessions_between_false_alarms * len(manifest.outputs),
                manifest.groups,
            )
            for output, baseline in zip(manifest.outputs, bundle.statistics.outcomes, strict=True)
        ]
        self._outcomes = [tracker.start() for tracker in self._trackers]
        self._alarms: dict[AlarmName, Alarm] = {}
        self._acknowledged: set[AlarmName] = set()
        self._unproven = False
        self._news = News()
        if saved:
            self._restore(saved)

    def receive(self, count: int = 1) -> None:
        """Each session received must later be passed to `add` or `drop`."""
        self.counts.received += count

    def drop(self, cause: Cause, count: int = 1, channel: int | None = None) -> None:
        if not count:
            return
        self.counts.dropped[cause] = self.counts.dropped.get(cause, 0) + count
        if self._coverage.dropped(cause, count, channel):
            cause, channel = self._coverage.main_cause()
            alarm = Alarm(name=AlarmName.COVERAGE, level=Level.WATCH, session=self._handled, cause=cause)
            if channel is not None:
                alarm.channel, alarm.direction = channel, Direction.MISSING
                self._raise(alarm.model_copy(update={"name": AlarmName.NOVELTY, "cause": None}))
            self._raise(alarm)

    def add(self, scored: Scored) -> None:
        numbers = self._handled + 1 + np.flatnonzero(scored.verified)
        for (fate, channel), run in groupby(
            zip(scored.fate.tolist(), scored.faulty_channel.tolist(), strict=True)
        ):
            if fate == VERIFIED:
                count = len(list(run))
                self.counts.verified += count
                self._coverage.verified(count)
            else:
                for _ in run:
                    self.drop(CAUSES[fate], channel=None if channel == NO_CHANNEL else channel)
        if scored.scores is None:
            return
        self._unproven = False
        groups = scored.group[scored.verified]
        ends = self.cohorts[0].pool_ends(len(groups))
        for index, cohort in enumerate(self.cohorts):
            for row, pool, tripped in cohort.add(scored.scores, groups, ends):
                self._news.pools.append(ClosedPool(index, cohort.pools, pool))
                for test in tripped:
                    self._raise(self._explain(test, cohort, int(numbers[row])))

    def add_outcomes(self, pairs: OutcomePairs) -> None:
        """Raises NightroundError, and changes nothing, if the batch is smaller than a pool."""
        index = pairs.output
        self._outcomes[index] = state = self._trackers[index].apply(
            self._outcomes[index], pairs.predictions, pairs.labels, pairs.group, pairs.session
        )
        if state.raised:
            self._raise(
                Alarm(name=AlarmName.CALIBRATION, level=Level.ALERT, session=self._handled, output=index)
            )

    def outcome_reports(self) -> list[OutcomeReport | None]:
        return [tracker.report(state) for tracker, state in zip(self._trackers, self._outcomes, strict=True)]

    def blind(self, cause: Cause) -> None:
        """Something other than dropped sessions keeps the monitor from seeing."""
        self._raise(Alarm(name=AlarmName.COVERAGE, level=Level.WATCH, session=self._handled, cause=cause))

    def acknowledge(self, names: Iterable[AlarmName]) -> list[AlarmName]:
        """Lowers those of the alarms that are raised, restarts their tests, and returns them."""
        lowered = [name for name in dict.fromkeys(names) if self._alarms.pop(name, None)]
        self._acknowledged.update(lowered)
        for cohort in self.cohorts:
            cohort.detector.restart(np.array([test.alarm in lowered for test in cohort.tests]))
        if AlarmName.COVERAGE in lowered:
            self._coverage.restart()
            self._unproven = True  # an operator's word does not show that the monitor sees again
        if AlarmName.CALIBRATION in lowered:
            self._outcomes = list(map(OutcomeTracker.acknowledge, self._trackers, self._outcomes))
        return lowered

    def take_news(self) -> News:
        news, self._news = self._news, News()
        news.alarms.sort(key=lambda alarm: alarm.session)
        return news

    def snapshot(self) -> Snapshot:
        return Snapshot(
            counts=self.counts.model_copy(deep=True),
            cohorts=[cohort.state() for cohort in self.cohorts],
            alarms=list(self._alarms.values()),
            acknowledged=sorted(self._acknowledged),
            unproven=self._unproven,
            coverage_wealth=self._coverage.detector.wealth.ravel().tolist(),
            outcomes=list(self._outcomes),
        )

    def summary(self) -> Summary:
        manifest = self.bundle.manifest
        raised = [self._alarms[name] for name in AlarmName if name in self._alarms]
        return Summary(
            model=manifest.name,
            tag=manifest.tag,
            pool=manifest.pool,
            sessions=summarise.sessions(self.counts),
            alarms=[summarise.alarm(alarm, manifest) for alarm in raised],
            acknowledged=[name for name in AlarmName if name in self._acknowledged],
            unproven=self._unproven,
            recent=summarise.recent(self.cohorts, self.bundle),
            calibration=observed.calibration(self.outcome_reports(), manifest),
        )

    @property
    def _handled(self) -> int:
        return self.counts.received - self.counts.waiting

    def _restore(self, saved: Snapshot) -> None:
        self.counts = saved.counts.model_copy(deep=True)
        for cohort, state in zip(self.cohorts, saved.cohorts, strict=True):
            cohort.restore(state)
        self._alarms = {alarm.name: alarm for alarm in saved.alarms}
        self._acknowledged = set(saved.acknowledged)
        self._unproven = saved.unproven
        self._coverage.detector.wealth = np.array([saved.coverage_wealth])
        self._outcomes = list(saved.outcomes)
        self.drop(Cause.SHUT_DOWN, self.counts.waiting)

    def _explain(self, test: Test, cohort: Cohort, session: int) -> Alarm:
        alarm = Alarm(
            name=test.alarm,
            level=test.level,
            session=session,
            measure=test.measure,
            output=test.output,
            group=cohort.group,
        )
        if test.alarm not in (AlarmName.DIVERGENCE, AlarmName.NOVELTY):
            return alarm
        since_raised = max(0, session - self._alarms.get(test.alarm, alarm).session)
        latest = cohort.latest(POOLS_BEHIND_AN_ALARM + since_raised // self.bundle.manifest.pool)
        if test.alarm is AlarmName.DIVERGENCE:
            strange = latest.mean("unfamiliar") > cohort.baseline.unfamiliar_limit
            alarm.drift = bool(strange or cohort.is_odd(latest))
        else:
            alarm.channel, statistic, rose = novelty.most_moved(
                cohort.baseline.channel_shift(latest.mean("channel_stats"))
            )
            alarm.direction = DIRECTIONS.get((statistic, rose))
        return alarm

    def _raise(self, alarm: Alarm) -> None:
        """Only a new or a graver alarm is news. One of the same gravity refreshes the explanation."""
        earlier = self._alarms.get(alarm.name)
        if earlier and _gravity(alarm) < _gravity(earlier):
            return
        first_session = min(alarm.session, earlier.session) if earlier else alarm.session
        self._alarms[alarm.name] = alarm.model_copy(update={"session": first_session})
        if not earlier or _gravity(alarm) > _gravity(earlier):
            self._news.alarms.append(summarise.alarm(alarm, self.bundle.manifest))


def _gravity(alarm: Alarm) -> tuple[bool, bool]:
    return alarm.level is Level.ALERT, alarm.group is None
