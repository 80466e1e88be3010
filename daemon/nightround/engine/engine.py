"""The engine: scored sessions in, sealed pools and alarms out. It has no files, no clock and no models."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np

from nightround.alarms import Alarm, Test
from nightround.alarms.calibration import CalibrationAlarm
from nightround.alarms.coverage import CoverageAlarm
from nightround.alarms.novelty import NoveltyAlarm
from nightround.bundle.channels import BEYOND_VERIFIERS
from nightround.bundle.load import Bundle
from nightround.engine import observed, summarise
from nightround.engine.cohort import Cohort, Sealed
from nightround.engine.everyone import Everyone
from nightround.engine.returning import Returning
from nightround.engine.snapshot import Snapshot
from nightround.engine.subgroup import Subgroup
from nightround.engine.summary import Recent, SessionCounts, Summary
from nightround.outcomes.observed import Calibration
from nightround.outcomes.pairs import OutcomePairs
from nightround.outcomes.repeats import Fingerprints
from nightround.outcomes.tracker import OutcomeTracker
from nightround.raised_alarm import RaisedAlarm
from nightround.scoring.admission import NO_GROUP
from nightround.scoring.scored import CAUSES, NO_CHANNEL, VERIFIED, Scored
from nightround.stats.arrays import Ints
from nightround.stats.scores import Scores
from nightround.stats.tally import Tally
from nightround.vocabulary import Cause, Restart

Kind = TypeVar("Kind", bound=Alarm)


class ClosedPool(NamedTuple):
    cohort: int
    """0 for everyone, then the subgroups."""
    number: int
    """From 1, within the cohort."""
    tally: Tally


@dataclass
class News:
    alarms: list[RaisedAlarm] = field(default_factory=list)
    """Those that are new, or graver than before."""
    sealed: list[Sealed] = field(default_factory=list)

    @property
    def pools(self) -> list[ClosedPool]:
        return [
            ClosedPool(0 if cohort.group is None else 1 + cohort.group, first + index, pools.tally(index))
            for cohort, first, pools, *_ in self.sealed
            for index in range(len(pools))
        ]


class Engine:
    def __init__(self, bundle: Bundle, saved: Snapshot | None = None, *, seed: int | None = None) -> None:
        """A `seed` makes the decoys repeatable, and so no secret: it is for the maker's own files only."""
        self.bundle = bundle
        manifest = bundle.manifest
        rng = np.random.default_rng(seed)
        self.everyone = Everyone(bundle, rng)
        self.subgroups = [Subgroup(bundle, group, rng) for group in range(len(manifest.groups))]
        self.cohorts: list[Cohort] = [self.everyone, *self.subgroups]
        self.counts = SessionCounts()
        self._returning = Returning(bundle, rng)
        self._trackers = [
            OutcomeTracker(manifest, index, baseline, rng)
            for index, baseline in enumerate(bundle.statistics.outcomes)
        ]
        self._outcomes = [tracker.start() for tracker in self._trackers]
        self._raised: dict[str, RaisedAlarm] = {}
        self._acknowledged: set[str] = set()
        self._restart: Restart | None = None
        self._visits_since_pool = 0
        self._open_groups: Ints = np.zeros(0, int)
        self._subgroups_open = False
        self._news = News()
        if saved:
            self._restore(saved)

    def receive(self, count: int = 1) -> None:
        """Each session received must later be passed to `add` or `drop`."""
        self.counts = self.counts.after(received=count)

    def drop(self, cause: Cause, count: int = 1, channel: int | None = None) -> None:
        if not count:
            return
        self.counts = self.counts.after(dropped=count, cause=cause)
        if (coverage := self._alarm(CoverageAlarm)).dropped(cause, count, channel):
            cause, channel = coverage.main_cause()
            if channel is not None:
                self._raise(self._alarm(NoveltyAlarm).missing(channel, self.counts.handled))
            self.blind(cause)

    def add(self, scored: Scored, repeats: Ints | None = None) -> None:
        """`repeats` has, for each session, the mark of the earlier visit that it repeats, or else 0."""
        session = self.counts.handled + 1 + np.flatnonzero(scored.verified)
        repeats = np.zeros(len(scored), int) if repeats is None else repeats
        # An input that is missing at one patient's every visit is a fact about that patient.
        self._count(scored, np.where(repeats, NO_CHANNEL, scored.faulty_channel))
        if scored.scores is None:
            return
        self._visits_since_pool += len(session)
        scores, groups = scored.scores, scored.group[scored.verified]
        if not (marks := repeats[scored.verified]).any():
            self._add_new(scores, groups, session)
            return
        if (new := marks == 0).any():
            self._add_new(scores[new], groups[new], session[new])
        self._add_returning(scores[~new], marks[~new], session[~new])

    def seal(self) -> None:
        """Seals the open pools early, topped up with decoys, so that they may be stored."""
        self._take_everyones(self.everyone.seal(self.counts.handled))
        for subgroup in self.subgroups if self._subgroups_open else ():
            self._take(subgroup.seal(self.counts.handled))
        self._subgroups_open = False

    def add_outcomes(self, pairs: OutcomePairs) -> None:
        """Raises NightroundError, and changes nothing, if the batch is smaller than a pool."""
        index = pairs.output
        self._outcomes[index] = state = self._trackers[index].apply(self._outcomes[index], pairs)
        if state.raised:
            alarm = self._alarm(CalibrationAlarm)
            self._raise(alarm.raised(self.counts.handled, Test(alarm.level, output=index)))

    def fingerprints(self, pairs: OutcomePairs) -> Fingerprints:
        return self._trackers[pairs.output].fingerprints(pairs)

    def outcome_reports(self, recent: bool = False) -> list[Calibration | None]:
        return [
            each.report(state, recent) for each, state in zip(self._trackers, self._outcomes, strict=True)
        ]

    def blind(self, cause: Cause) -> None:
        self._raise(self._alarm(CoverageAlarm).raised(self.counts.handled, cause=cause))

    def acknowledge(self, names: Iterable[str]) -> list[str]:
        """Lowers those of the alarms that are raised, restarts their tests, and returns them."""
        if not (lowered := [name for name in dict.fromkeys(names) if name in self._raised]):
            return []
        self.start_afresh(Restart.ACKNOWLEDGED)
        self._acknowledged.update(lowered)
        for name in lowered:
            del self._raised[name]
            for cohort in (*self.cohorts, self._returning):
                if alarm := cohort.alarms.get(name):
                    alarm.restart()
        if any(alarm.from_outcomes for name, alarm in self.everyone.alarms.items() if name in lowered):
            self._outcomes = list(map(OutcomeTracker.acknowledge, self._trackers, self._outcomes))
        return lowered

    def start_afresh(self, why: Restart | None) -> None:
        """What has been seen so far no longer vouches for the device."""
        self.seal()
        self._restart = why
        for cohort in (*self.cohorts, self._returning):
            cohort.start_afresh()

    def inherit(self, alarms: Iterable[RaisedAlarm], acknowledged: Iterable[str]) -> None:
        """Alarms belong to the device: they outlast the bundle or the database that they were raised with."""
        self._raised = {alarm.name: alarm for alarm in alarms}
        self._acknowledged.update(acknowledged)

    def take_news(self) -> News:
        news, self._news = self._news, News()
        news.alarms.sort(key=lambda alarm: alarm.session)
        return news

    def snapshot(self) -> Snapshot:
        return Snapshot(
            counts=self.counts,
            unsealed=self.everyone.unsealed,
            visits_since_pool=self._visits_since_pool,
            cohorts=[cohort.state() for cohort in self.cohorts],
            alarms=self.alarms,
            acknowledged=sorted(self._acknowledged),
            restart=self._restart,
            outcomes=list(self._outcomes),
        )

    @property
    def alarms(self) -> list[RaisedAlarm]:
        """Those that are raised, in the order in which the screen explains them."""
        return [self._raised[name] for name in self._in_order(self._raised)]

    def summary(self) -> Summary:
        manifest = self.bundle.manifest
        return Summary(
            model=manifest.name,
            tag=manifest.tag,
            pool=manifest.pool,
            sessions=self.counts,
            alarms=self.alarms,
            acknowledged=self._in_order(self._acknowledged),
            restart=self._restart,
            troubled=self.everyone.troubled or self._returning.looks_troubled(),
            visits_since_pool=self._visits_since_pool,
            recent=self.doubted(summarise.recent(self.cohorts, self.bundle)),
            calibration=observed.calibration(self.outcome_reports(recent=True), manifest),
        )

    def doubted(self, figures: Recent | None) -> Recent | None:
        """Estimates yield to outcomes that contradict them, and to changes that fool the verifiers too."""
        if figures and any(state.raised for state in self._outcomes):
            figures = observed.yielding(figures, self.outcome_reports(recent=True))
        if figures and any(alarm.direction in BEYOND_VERIFIERS for alarm in self.alarms):
            return figures.model_copy(update={"trusted": False})
        return figures

    def _restore(self, saved: Snapshot) -> None:
        for cohort, state in zip(self.cohorts, saved.cohorts, strict=True):
            cohort.restore(state)
        self.inherit(saved.alarms, saved.acknowledged)
        self._restart, self._outcomes = saved.restart, list(saved.outcomes)
        self._visits_since_pool = saved.visits_since_pool
        # These do not count towards `coverage`: after a few such cuts, pools are sealed sooner.
        self.counts = saved.counts.after(
            verified=-saved.unsealed, dropped=saved.unsealed, cause=Cause.SHUT_DOWN
        )
        self.drop(Cause.SHUT_DOWN, self.counts.waiting)

    def _count(self, scored: Scored, faulty_channel: Ints) -> None:
        start = 0
        for stop in [*np.flatnonzero(scored.fate != VERIFIED).tolist(), len(scored)]:
            if stop > start:
                self.counts = self.counts.after(verified=stop - start)
                self._alarm(CoverageAlarm).verified(stop - start)
            if stop < len(scored):
                channel = int(faulty_channel[stop])
                self.drop(CAUSES[scored.fate[stop]], channel=None if channel == NO_CHANNEL else channel)
            start = stop + 1

    def _add_new(self, scores: Scores, groups: Ints, session: Ints) -> None:
        self._open_groups = np.concatenate([self._open_groups, groups])
        self._take_everyones(self.everyone.add(scores, session))

    def _take_everyones(self, sealed: Sealed | None) -> None:
        """The subgroups get its patients. Sessions that counted there as one patient do so here too."""
        self._take(sealed)
        if not (sealed and sealed.patients):
            return
        # A pooled patient vouches for one more visit, so that a few new ones cannot cover for many unjudged.
        self._visits_since_pool = max(self._visits_since_pool - 2 * int(sealed.pools.sessions.sum()), 0)
        groups, self._open_groups = np.split(self._open_groups, [len(sealed.patients)])
        by_pool = groups.reshape(len(sealed.pools), -1)
        visits = by_pool.shape[1]
        by_pool[sealed.pools.sessions < visits, 1:] = NO_GROUP
        ends = np.arange(visits - 1, len(groups), visits)
        self._subgroups_open = True
        for subgroup in self.subgroups:
            self._take(subgroup.add(sealed.patients, groups, ends, sealed.session))

    def _add_returning(self, scores: Scores, marks: Ints, session: Ints) -> None:
        """Their pools are stored only where the screen would otherwise have nothing, or miss an alarm."""
        if not (sealed := self._returning.add_visits(scores, marks, session)):
            return
        self._visits_since_pool = min(self._visits_since_pool, self.counts.handled - int(sealed.session[-1]))
        if self._raise_all(sealed) or not self.everyone.latest():
            first = self.everyone.keep(sealed.pools)
            self._news.sealed.append(sealed._replace(cohort=self.everyone, first_number=first, patients=None))

    def _take(self, sealed: Sealed | None) -> None:
        if sealed:
            self._news.sealed.append(sealed._replace(patients=None))
            self._raise_all(sealed)

    def _raise_all(self, sealed: Sealed) -> bool:
        """Whether any is news."""
        raised = [alarm for judgement in sealed.judgements.values() for alarm in judgement.raised]
        return sum(map(self._raise, sorted(raised, key=lambda alarm: alarm.session))) > 0

    def _raise(self, alarm: RaisedAlarm) -> bool:
        """Only a new or a graver alarm is news. One of the same gravity refreshes the explanation."""
        earlier = self._raised.get(alarm.name)
        if earlier and alarm.gravity < earlier.gravity:
            return False
        if is_news := not earlier or bool(earlier.earlier_bundle) or alarm.gravity > earlier.gravity:
            self._news.alarms.append(alarm)
        if earlier and not earlier.earlier_bundle:
            alarm = alarm.model_copy(update={"session": min(alarm.session, earlier.session)})
        self._raised[alarm.name] = alarm
        return is_news

    def _alarm(self, kind: type[Kind]) -> Kind:
        alarm = self.everyone.alarms[kind.name]
        assert isinstance(alarm, kind)
        return alarm

    def _in_order(self, names: Iterable[str]) -> list[str]:
        """One that this release does not know comes last."""
        known = list(self.everyone.alarms)
        return sorted(names, key=lambda name: (known.index(name) if name in known else len(known), name))
