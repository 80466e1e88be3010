"""What an observer learns of one patient from every byte that the daemon ever wrote.

Many devices each see one patient of interest, at a moment that the observer knows. The daemon's own code
saves their state. Every number in every version of its files becomes a feature, and models are trained to
guess the patient's predicted class, subgroup, true outcome and inputs. The yardstick is an honest pool,
which tells how many of 11 patients had each. Run: python -m benchmarks.disclosure [STORY NUMBER...]
"""

import json
import sqlite3
import sys
import tempfile
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nightround.scoring.scored import VERIFIED
from nightround.scoring.scorer import Scorer
from nightround.service.settings import Settings
from nightround.service.state.writer import StateWriter
from tests.support import bundles

POOL = 11
VISITS = 33
VISIT_NOISE = 0.2  # of the spread between patients
# The most views of one patient that a recipe can ask for.
RECIPE = 'groups = ["F", "M"]\n' + "".join(
    f"{metric}_tolerance = 0.1\n" for metric in ("sensitivity", "specificity", "ppv", "npv", "auroc")
)
GUESSERS = (
    make_pipeline(StandardScaler(), RidgeCV(np.geomspace(1, 1e6, 13))),
    HistGradientBoostingRegressor(
        max_depth=3, max_iter=40, max_bins=32, max_features=0.3, early_stopping=False
    ),
)


def numbers_in(value, path):
    if isinstance(value, bytes):
        value = np.frombuffer(value).tolist()
    if isinstance(value, str):
        with suppress(ValueError):
            yield from numbers_in(json.loads(value), path) if value[:1] in "{[" else ()
    elif isinstance(value, dict | list | tuple):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from numbers_in(part, f"{path}.{key}")
    elif value:
        yield path, float(value)


class WatchedDevice:
    """Patients are scored sessions. The observer copies the files after every save that is not skipped."""

    def __init__(self, bundle, state):
        self.bundle, self.state = bundle, state
        self.copies = []

    @contextmanager
    def running(self):
        with closing(StateWriter(Settings(state=self.state), self.bundle, memory_locked=True)) as self.writer:
            yield
            self.writer.save_last()
            self._copy()

    def sees(self, patients, repeats=0):
        engine = self.writer.counters.engine
        engine.receive(len(patients))
        engine.add(patients, np.full(len(patients), repeats))

    def saves(self, seal=False):
        if seal:
            self.writer.counters.seal()
        self.writer.save()
        self._copy()

    def _copy(self):
        with closing(sqlite3.connect(self.state / "nightround.db")) as db:
            names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
            tables = {name: db.execute(f"SELECT * FROM {name}").fetchall() for name in names}
        self.copies.append([tables, (self.state / "summary.json").read_text()])


# In each story `patient(0)` is the one of interest, `patient(n)` another, and `visit(n)` the first again.


def a_stop_after_every_patient(device, patient, _visit):
    for number in (1, 0):
        with device.running():
            device.sees(patient(number))


def a_pool_sealed_after_every_patient_as_with_daily_power_cuts(device, patient, _visit):
    with device.running():
        for number in (1, 0, 2):
            device.sees(patient(number))
            device.saves(seal=True)


def a_copy_before_and_after_and_then_a_full_pool(device, patient, _visit):
    with device.running():
        for number in (1, 0, *range(2, POOL)):
            device.sees(patient(number))
            if number < 2:
                device.saves()


def thirty_three_visits_with_subject(device, _patient, visit):
    for day in range(3):
        with device.running():
            for number in range(day * POOL, (day + 1) * POOL):
                device.sees(visit(number), repeats=bool(number))


def thirty_three_visits_without_subject(device, _patient, visit):
    with device.running():
        for number in range(VISITS):
            device.sees(visit(number))


STORIES = (
    a_stop_after_every_patient,
    a_pool_sealed_after_every_patient_as_with_daily_power_cuts,
    a_copy_before_and_after_and_then_a_full_pool,
    thirty_three_visits_with_subject,
    thirty_three_visits_without_subject,
)


class Study:
    def __init__(self, bundle, devices):
        rng = np.random.default_rng(0)
        x, ill = bundles.patients(devices * POOL, seed=9)
        groups = rng.integers(2, size=len(x))
        self.bundle, self.devices, self.inputs = bundle, devices, x[::POOL]
        self._facts = {
            "predicted class": bundles.certified_output(x).argmax(axis=1),
            "subgroup": groups,
            "true outcome": ill,
        }
        noise = VISIT_NOISE * bundles.DEVIATION * rng.normal(size=(devices * VISITS, x.shape[1]))
        self._patients = self._scored(x, groups)
        self._visits = self._scored(self.inputs.repeat(VISITS, axis=0) + noise, groups[::POOL].repeat(VISITS))

    def honest_pool(self):
        return {
            name: roc_auc_score(fact[::POOL], fact.reshape(-1, POOL).sum(axis=1))
            for name, fact in self._facts.items()
        } | {"an input": POOL**-0.5}

    def disclosed(self, story, guessers=GUESSERS, device_kind=WatchedDevice):
        """The best cross-validated AUC for each fact, and the best correlation for any input."""
        seen = [self._observe(story, number, device_kind) for number in range(self.devices)]
        features = DictVectorizer(sparse=False).fit_transform(seen)
        features = np.unique(features[:, features.std(axis=0) > 0], axis=1)

        def guesses(truth):
            return [cross_val_predict(each, features, truth, cv=3) for each in guessers]

        found = {
            name: max(roc_auc_score(fact[::POOL], guess) for guess in guesses(fact[::POOL]))
            for name, fact in self._facts.items()
        }
        fits = [np.corrcoef(column, guess)[0, 1] for column in self.inputs.T for guess in guesses(column)]
        return found | {"an input": max(fits)}

    def _observe(self, story, number, device_kind):
        def one_of(scored, each):
            return lambda index: _rows(scored, slice(number * each + index, number * each + index + 1))

        with tempfile.TemporaryDirectory(dir="/dev/shm") as state:
            device = device_kind(self.bundle, Path(state))
            story(device, one_of(self._patients, POOL), one_of(self._visits, VISITS))
        return dict(numbers_in(device.copies, ""))

    def _scored(self, x, groups):
        inputs = {"x": x.astype(np.float32)}
        return Scorer(self.bundle).score(inputs, np.arange(len(x)), groups, np.full(len(x), VERIFIED))


def _rows(scored, rows):
    parts = ("fate", "faulty_channel", "group", "scores")
    return replace(scored, **{part: getattr(scored, part)[rows] for part in parts})


def show(name, figures):
    print(f"| {name} | " + " | ".join(f"{figure:.2f}" for figure in figures.values()) + " |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        study = Study(bundles.build(folder, RECIPE, reference=2000), devices=2000)
        print("| The device has | " + " | ".join(study.honest_pool()) + " |")
        show("an honest pool of 11", study.honest_pool())
        for story in [STORIES[int(number)] for number in sys.argv[1:]] or STORIES:
            show(story.__name__.replace("_", " "), study.disclosed(story))
