"""Finds when a fault began and ended. An alarm comes later than the first, and outlasts the second.

Each alarm's evidence drives a CUSUM. An excursion is a stretch above zero: it begins at the most likely
change point, and its fault ends where it peaks. An episode is the excursions that have raised an alarm.
"""

from collections.abc import Iterable
from typing import Any

from pydantic import Field

from nightround.alarms import ALARMS
from nightround.bundle.manifest import Manifest
from nightround.engine.cohort import Cohort, Sealed
from nightround.engine.engine import Engine, News
from nightround.engine.history import Episode, EpisodeState, Totals, TrendPoint
from nightround.engine.summary import SessionCounts
from nightround.raised_alarm import RaisedAlarm
from nightround.stored import Stored, today
from nightround.vocabulary import Level

EVERYONE = "everyone"
FALL_TO_END = 5.0  # nats below its peak
LEAST_TO_REOPEN = 3.0  # an alarm that stays raised trips easily, and must not tell of an episode that is none
MOST_EPISODES = 100
MOST_PERIODS, FINE_PERIODS = 60, 12
PERIODS_IN_A_PEAK = 3


class Excursion(Stored):
    first_session: int = Field(
        description="The first session of the pool at which the evidence began to rise."
    )
    first_day: int = Field(description="The day of running of that pool.")
    date: str = Field(description="That day, by the device's clock.")
    last_session: int = Field(0, description="The last session of the pool at which it peaked.")
    fall: float = Field(0, description="How far it has fallen since.")
    peak: float = Field(0, description="How high it rose.")
    alarming: bool = Field(False, description="Whether it is part of the latest episode.")


class History(Stored):
    totals: Totals = Field(Totals(), description="Running totals.")
    episodes: list[Episode] = Field(
        [], description="Stretches in which an alarm found a fault, oldest first."
    )
    trend: list[TrendPoint] = Field([], description="The estimate over time. Older periods are longer.")
    counted: SessionCounts = Field(
        SessionCounts(), description="The bundle's counts that the totals include."
    )
    excursions: dict[str, Excursion] = Field(
        {}, description="For each alarm and cohort, evidence that is rising."
    )
    judged: dict[str, int] = Field({}, description="For each cohort, the last session of its latest pool.")

    def add(self, **amounts: float) -> None:
        sums = {name: getattr(self.totals, name) + amount for name, amount in amounts.items()}
        self.totals = self.totals.model_copy(update=sums)

    def count(self, counts: SessionCounts) -> None:
        names = ("received", "verified", "dropped")
        self.add(**{name: getattr(counts, name) - getattr(self.counted, name) for name in names})
        self.counted = counts

    def resume(self, engine: Engine) -> None:
        """No open pool outlasts a run, so each cohort's next begins with the next session."""
        self.count(engine.counts)
        self.judged = dict.fromkeys(map(_name_of, engine.cohorts), self.totals.verified + self.totals.dropped)

    def forget_subgroups(self) -> None:
        """Those of another bundle may be others."""
        self.excursions = {key: each for key, each in self.excursions.items() if key.endswith(EVERYONE)}

    def follow(self, news: News, engine: Engine) -> None:
        self.count(engine.counts)
        for sealed in news.sealed:
            self._follow_pools(sealed, engine.bundle.manifest)
        self.explain(news.alarms, engine.alarms)

    def _follow_pools(self, sealed: Sealed, manifest: Manifest) -> None:
        cohort = _name_of(sealed.cohort)
        for pool, last in enumerate((self._earlier_sessions + sealed.session).tolist()):
            first = min(self.judged.get(cohort, self._earlier_sessions) + 1, last)
            self.judged[cohort] = last
            if sealed.cohort.group is None:
                self._extend_trend(sealed, pool, first, manifest)
            for name, found in sealed.judgements.items():
                excursion = self._advance(f"{name}, {cohort}", float(found.evidence[pool]), first, last)
                if excursion and found.tripped[pool] and excursion.peak - excursion.fall >= LEAST_TO_REOPEN:
                    excursion.alarming = True
                    self._join(name, excursion.first_session, excursion.first_day, excursion.date)
            self._update(last)

    def explain(self, news: Iterable[RaisedAlarm], raised: Iterable[RaisedAlarm]) -> None:
        """Opens an episode for a new alarm that has none, and words the latest as its alarms are worded."""
        latest = self.episodes[-1] if self.episodes else None
        for alarm in news:
            session = self._earlier_sessions + alarm.session
            told = latest and alarm.name in latest.alarms and session < latest.first_session + latest.sessions
            if alarm.name in ALARMS and ALARMS[alarm.name].about_model and not told:
                self._join(alarm.name, max(session, 1), self.totals.days, today())
        if not self.episodes or self.episodes[-1].state is EpisodeState.ACKNOWLEDGED:
            return
        own = [alarm for alarm in raised if alarm.name in self.episodes[-1].alarms]
        own.sort(key=lambda alarm: alarm.level is not Level.ALERT)
        if own:
            names = dict.fromkeys([*(alarm.name for alarm in own), *self.episodes[-1].alarms])
            level = Level.ALERT if self.episodes[-1].level is Level.ALERT else own[0].level
            self._change(alarms=list(names), level=level, group=own[0].group)
        if named := next((alarm for alarm in own if alarm.suspect), None):
            self._change(suspect=named.suspect, direction=named.direction)

    def acknowledge(self, still_raised: Iterable[str]) -> None:
        """After a repair, the first pool without trouble ends the episode."""
        for excursion in self.excursions.values():
            excursion.peak, excursion.fall = 0, 0
        if self._is_active and not set(self.episodes[-1].alarms).intersection(still_raised):
            self._change(state=EpisodeState.ACKNOWLEDGED)

    @property
    def _earlier_sessions(self) -> int:
        """The installation's, under other bundles."""
        return self.totals.verified + self.totals.dropped - self.counted.handled

    @property
    def _is_active(self) -> bool:
        return bool(self.episodes) and self.episodes[-1].state is not EpisodeState.OVER

    def _advance(self, key: str, evidence: float, first: int, last: int) -> Excursion | None:
        fresh = Excursion(first_session=first, first_day=self.totals.days, date=today())
        excursion = self.excursions.pop(key, fresh)
        excursion.fall -= evidence
        if excursion.fall < 0:
            excursion.peak, excursion.fall, excursion.last_session = excursion.peak - excursion.fall, 0, last
        if excursion.fall >= min(excursion.peak, FALL_TO_END):
            self._just_ended(excursion)
            return None
        return self.excursions.setdefault(key, excursion)

    def _just_ended(self, excursion: Excursion) -> None:
        others = any(each.alarming for each in self.excursions.values())
        if excursion.alarming and not others and self._is_active:
            self._change(state=EpisodeState.OVER)

    def _join(self, alarm: str, first_session: int, first_day: int, date: str) -> None:
        start = {"first_session": first_session, "first_day": first_day, "date": date}
        earlier = self.episodes[-1] if self.episodes else None
        if not self._is_active:
            if earlier:
                start["first_session"] = max(first_session, earlier.first_session + earlier.sessions)
            self.episodes.append(
                Episode.model_validate({"number": earlier.number + 1 if earlier else 1, **start})
            )
            del self.episodes[:-MOST_EPISODES]
        self._change(alarms=list(dict.fromkeys([*self.episodes[-1].alarms, alarm])), state=EpisodeState.OPEN)

    def _update(self, session: int) -> None:
        if not self._is_active:
            return
        episode = self.episodes[-1]
        if not (ends := [each.last_session for each in self.excursions.values() if each.alarming]):
            if episode.state is EpisodeState.ACKNOWLEDGED:  # its alarm judges no pools
                self._change(state=EpisodeState.OVER)
            return
        self._change(sessions=max(episode.sessions, max(ends) - episode.first_session + 1))
        inside = [each for each in self.trend if episode.first_session <= each.first_session <= max(ends)]
        if inside and max(ends) == session:
            first, *later = inside[-PERIODS_IN_A_PEAK:]
            latest = sum(later, first)
            if (
                len(inside) <= PERIODS_IN_A_PEAK
                or episode.peak_rise is None
                or latest.rise > episode.peak_rise
            ):
                self._change(peak_rise=latest.rise, peak_estimate=latest.estimate)

    def _change(self, **fields: Any) -> None:
        self.episodes[-1] = self.episodes[-1].model_copy(update=fields)

    def _extend_trend(self, sealed: Sealed, pool: int, first: int, manifest: Manifest) -> None:
        error, sessions = manifest.metrics[0], int(sealed.pools.sessions[pool])
        estimate = float(sealed.pools.net("risk")[pool, 0]) / sessions
        rise = (estimate - error.reference) / error.tolerance
        self.add(pooled=sessions, rise_sum=rise * sessions)
        trend = self.trend
        trend.append(
            TrendPoint(first_session=first, date=today(), sessions=sessions, rise=rise, estimate=estimate)
        )
        if len(trend) > 1 and trend[-2].sessions < manifest.pool:
            trend[-2:] = [trend[-2] + trend[-1]]
        if len(trend) > MOST_PERIODS:
            at = min(
                range(len(trend) - FINE_PERIODS), key=lambda at: trend[at].sessions + trend[at + 1].sessions
            )
            trend[at : at + 2] = [trend[at] + trend[at + 1]]


def _name_of(cohort: Cohort) -> str:
    return EVERYONE if cohort.group is None else f"group {cohort.group}"
