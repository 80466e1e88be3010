"""How well one patient's predicted class can be guessed from a copy of the state folder.

Many devices each see one patient of interest. The daemon's own code saves their state, every number in the
files becomes a feature, and classifiers are trained to guess the class. The yardstick is an honest pool:
the same guess from a device that has seen that patient and ten others. Run: python -m benchmarks.disclosure
"""

import json
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nightround.scoring.admission import NO_GROUP
from nightround.scoring.scored import VERIFIED
from nightround.scoring.scorer import Scorer
from nightround.service.settings import Settings
from nightround.service.state.writer import StateWriter
from nightround.store.rows import SUM_TYPE
from tests.support import bundles

POOL = 11
HONEST = "an honest pool of 11"
SITUATIONS = {  # each session's group; the patient of interest comes first
    HONEST: [NO_GROUP] * POOL,
    "alone in the open pool": [NO_GROUP],
    "alone in the open pool and in a subgroup": [0],
    "alone in a subgroup, in a full pool": [0] + [1] * (POOL - 1),
}
RECIPES = {
    "error": 'groups = ["F", "M"]',
    "error, sensitivity and specificity": 'groups = ["F", "M"]\n'
    "sensitivity_tolerance = 0.1\nspecificity_tolerance = 0.1",
}
GUESSERS = (
    make_pipeline(StandardScaler(), LogisticRegression(C=0.02)),
    HistGradientBoostingClassifier(max_depth=3, max_iter=60, early_stopping=False),
)


def numbers_in(value):
    if isinstance(value, bytes):
        return np.frombuffer(value, SUM_TYPE).tolist()
    if isinstance(value, str):
        return numbers_in(json.loads(value)) if value.startswith("{") else []
    if isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return [number for part in parts for number in numbers_in(part)]
    return [0 if value is None else value]


def numbers_on_disk(bundle, scored):
    """Of a new device that has verified these sessions."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        state = Path(folder)
        with closing(StateWriter(Settings(state=state), bundle, memory_locked=True)) as writer:
            writer.counters.engine.receive(len(scored))
            writer.counters.engine.add(scored)
            writer.save()
        published = json.loads((state / "summary.json").read_text())
        published["summary"]["alarms"] = len(published["summary"]["alarms"])  # keeps the width fixed
        with closing(sqlite3.connect(state / "nightround.db")) as db:
            stored = [
                db.execute(f"SELECT * FROM {name}").fetchall() for name in ("device", "series", "pools")
            ]
    return numbers_in([stored, published])


def guesses(bundle, devices, situations=tuple(SITUATIONS), numbers_of=numbers_on_disk, guessers=GUESSERS):
    """The best classifier's cross-validated AUC in each situation."""
    x, _ = bundles.patients(devices * POOL, seed=9)
    called = bundles.certified_output(x[::POOL]).argmax(axis=1)
    everyone = np.arange(len(x))
    scored = Scorer(bundle).score({"x": x}, everyone, everyone * 0, np.full(len(x), VERIFIED))

    def seen_by(device, groups):
        rows = slice(device * POOL, device * POOL + len(groups))
        return replace(
            scored,
            fate=scored.fate[rows],
            faulty_channel=scored.faulty_channel[rows],
            group=np.array(groups),
            scores=scored.scores[rows],
        )

    def best_auc(groups):
        features = np.array([numbers_of(bundle, seen_by(device, groups)) for device in range(devices)])
        features = features[:, features.std(axis=0) > 0]
        return max(
            roc_auc_score(called, cross_val_predict(each, features, called, method="decision_function"))
            for each in guessers
        )

    return {name: best_auc(SITUATIONS[name]) for name in situations}


if __name__ == "__main__":
    for name, recipe in RECIPES.items():
        with tempfile.TemporaryDirectory() as folder:
            print(f"Tolerances on {name}")
            for situation, auc in guesses(bundles.build(folder, recipe, reference=1000), 15_000).items():
                print(f"  {auc:.3f}  {situation}", flush=True)
