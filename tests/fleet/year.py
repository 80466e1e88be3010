"""A year of real daemons, each with a story whose truth is known.

A technician copies each code once a quarter. Only the calendar is made up: a stretch of weeks passes at once,
and a fault's patients all come on its first day.
"""

import shutil
from dataclasses import dataclass, field
from datetime import date, timedelta

import numpy as np

from tests.support import bundles
from tests.support.daemon import Daemon

FIRST_DAY = date(2025, 1, 1)
WEEKS, WEEKS_BETWEEN_VISITS = 52, 13
LAST_DAY = FIRST_DAY + timedelta(weeks=WEEKS)
CALENDAR = """
import datetime, pathlib, nightround.stored

day = datetime.date.fromisoformat(pathlib.Path("today").read_text())
nightround.stored.today = lambda: day.isoformat()

from nightround.service.state.writer import StateWriter

def count_each_day(writer, count_day=StateWriter._count_day):
    global day
    count_day(writer)
    while day.isoformat() < pathlib.Path("today").read_text():
        day += datetime.timedelta(days=1)
        count_day(writer)

StateWriter._count_day = count_each_day
"""


def day_of(week):
    return FIRST_DAY + timedelta(weeks=week)


def shifted(**deviations):
    shift = [deviations.get(channel, 0) for channel in bundles.CHANNELS] * bundles.DEVIATION
    return lambda x: (x + shift).astype(np.float32)


def age_stuck(x):
    return np.where(np.array(bundles.CHANNELS) == "age", bundles.MEAN, x)


@dataclass
class Fault:
    day: date
    first_session: int
    wrong: list = field(default_factory=list)
    """For each session that it touched, whether the model erred."""


class Ward:
    """One daemon, and what truly happened to it."""

    def __init__(self, bundle, folder, number, site, *, seed, weekly=22):
        self.daemon = Daemon(bundle.folder, folder, prelude=CALENDAR, device=number)
        self.number, self.site, self.weekly = number, site, weekly
        self.week, self.sessions, self.faults, self.visits, self.wrong = 0, 0, [], [], []
        self.totals = []
        self._rng = np.random.default_rng(seed)
        self._turn_to(0)

    def work_until(self, week, fault=None, hardness=0, *, connected=True):
        """`fault` alters the inputs. `hardness` is the share of patients who are borderline cases."""
        if fault:
            self.faults.append(Fault(day_of(self.week), self.sessions + 1))
        while self.week < week:
            end = min(week, (self.week // WEEKS_BETWEEN_VISITS + 1) * WEEKS_BETWEEN_VISITS)
            count = self.weekly * (end - self.week) * connected
            if fault:
                self._see(count, fault, hardness)
            self._turn_to(end)
            self._see(0 if fault else count, None, hardness)
            if end % WEEKS_BETWEEN_VISITS == 0:
                self.visit()

    def visit(self):
        self.visits.append((day_of(self.week).isoformat(), self.site, self.daemon.status()["code"]))
        self.totals.append(self.daemon.published.summary.totals)

    def acknowledge(self):
        assert self.daemon.ask("acknowledge", reason="Repaired")["ok"]

    def restart(self, change=lambda state: None):
        assert self.daemon.stop() == 0
        change(self.daemon.state)
        self.daemon.start()

    def patients(self, count, hardness=0):
        x, y = bundles.patients(8 * count, seed=self._rng.integers(2**32))
        doubt = np.abs(bundles.certified_output(x)[:, 1] - 0.5).reshape(count, 8)
        chosen = 8 * np.arange(count) + doubt.argmin(axis=1) * (self._rng.random(count) < hardness)
        return x[chosen], y[chosen]

    def _see(self, count, fault, hardness):
        x, y = self.patients(count, hardness)
        truth, x = bundles.certified_output(x), fault(x) if fault else x
        self.daemon.send(x, output := bundles.certified_output(x))
        self.daemon.settle()
        self.sessions += len(x)
        self.wrong += list(output.argmax(axis=1) != y)
        if fault:
            # The ward's outcomes follow its model, so this is the true error without the outcomes' own luck.
            self.faults[-1].wrong += list(1 - truth[np.arange(count), output.argmax(axis=1)])

    def _turn_to(self, week):
        self.week = week
        (draft := self.daemon.folder / "tomorrow").write_text(day_of(week).isoformat())
        draft.replace(self.daemon.folder / "today")


def healthy(ward, _):
    ward.work_until(52)


def two_faults_between_visits(ward, _):
    ward.weekly = 55
    for week, fault in ((15, bundles.in_fahrenheit), (21, shifted(pulse=9))):
        ward.work_until(week)
        ward.work_until(week + 2, fault)
        ward.acknowledge()
    ward.weekly = 22
    ward.work_until(52)


def disconnected(ward, _):
    ward.work_until(26)
    for _ in range(3):
        ward.restart()
    ward.work_until(52, connected=False)


def disk_replaced(ward, _):
    ward.work_until(22)
    ward.work_until(26, age_stuck)
    ward.work_until(30)
    ward.restart(shutil.rmtree)
    ward.work_until(52)


def restored(ward, _):
    backup = ward.daemon.folder / "backup"
    ward.work_until(30)
    ward.restart(lambda state: shutil.copytree(state, backup))
    ward.work_until(35)
    ward.work_until(39, bundles.in_fahrenheit)
    ward.restart(lambda state: (shutil.rmtree(state), shutil.copytree(backup, state)))
    ward.work_until(52)


def broken_from(week, fault):
    def story(ward, _):
        ward.work_until(week)
        ward.work_until(52, fault)

    return story


def better_than_it_says(ward, _):
    ward.work_until(48)
    output = bundles.certified_output(ward.patients(440, hardness=1)[0])
    doubted = output[output[:, 1] < 0.5]  # called healthy with much doubt, and every one of them was
    ward.daemon.monitor.send_outcomes(doubted, doubted.argmax(axis=1)).result()
    ward.work_until(52)


def creeping_on_a_new_bundle(ward, new_bundle):
    ward.work_until(13)
    ward.daemon.bundle = new_bundle.folder
    ward.restart()
    ward.visit()
    for week, hardness in ((26, 0), (39, 0.15), (52, 1)):
        ward.work_until(week, hardness=hardness)


STORIES = {
    "healthy": (1001, "St Mary", healthy),
    "twice": (1002, "St Mary", two_faults_between_visits),
    "disconnected": (1003, "Elmwood Clinic", disconnected),
    "replaced": (1004, "Elmwood Clinic", disk_replaced),
    "restored": (1005, "Northgate General", restored),
    "twin in trouble": (1006, "Northgate General", broken_from(47, bundles.in_fahrenheit)),
    "healthy twin": (1006, "Northgate General", healthy),
    "cuff": (1007, "Riverside Infirmary", broken_from(45, shifted(pressure=-9))),
    "calibration": (1008, "Riverside Infirmary", better_than_it_says),
    "creep 1": (1009, "St Mary", creeping_on_a_new_bundle),
    "creep 2": (1010, "Elmwood Clinic", creeping_on_a_new_bundle),
    "creep 3": (1011, "Riverside Infirmary", creeping_on_a_new_bundle),
}


def play(name, bundle, new_bundle, folder):
    number, site, story = STORIES[name]
    ward = Ward(bundle, folder / name, number, site, seed=list(STORIES).index(name))
    with ward.daemon:
        story(ward, new_bundle)
    return ward
