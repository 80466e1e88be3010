"""How closely SUDO's discrepancy follows each range's true share of the second class.

NIGHTROUND_DATA=FOLDER python -m benchmarks.sudo [YARDSTICK_FOLDER...]
"""

import json
import os
import sys
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from skl2onnx import to_onnx
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nightround.cli import cli
from nightround.engine.engine import Engine
from nightround.scoring.admission import ReceivedSession
from nightround.scoring.scorer import Scorer
from nightround.stats.sudo import Labelled, Sudo, equal_count_cuts
from nightround.stats.sudo.profile import interval_of
from tests.support.bare_bundle import bare_bundle
from tests.support.clouds import SETTINGS, clouds, correlation, simulate

SIMULATIONS = 30
SENTIMENT_SPLITS = 8
SESSIONS_A_PASS = 5
LEARNING_RATES = {"sentiment": 1e-4, "sentiment, overconfident": 1e-3}


def baseline(discrepancy, probabilities, labels, intervals=10):
    """The correlation of the model's own mean probability, over the ranges that SUDO assessed."""
    interval = interval_of(probabilities, intervals)
    total, count = (np.bincount(interval, each, len(discrepancy)) for each in (probabilities[:, 1], None))
    return correlation(total / np.where(np.isnan(discrepancy), np.nan, count), interval, labels)


def judged(discrepancy, probabilities, labels, intervals=10):
    discrepancy = np.array(discrepancy, float)
    found = correlation(discrepancy, interval_of(probabilities, intervals), labels)
    return found, baseline(discrepancy, probabilities, labels, intervals)


def on_the_device(bundle, x, probabilities):
    """The discrepancies that the daemon's scorer and engine publish."""
    scorer, engine = Scorer(bundle), Engine(bundle)
    sessions = [ReceivedSession(None, [record]) for record in zip(x, probabilities, strict=True)]
    for start in range(0, len(sessions), SESSIONS_A_PASS):
        engine.receive(len(batch := sessions[start : start + SESSIONS_A_PASS]))
        engine.add(scorer.score_sessions(batch))
    return engine.summary().recent.sudo.discrepancies


def by_the_command(bundle, x):
    np.savez(file := bundle.folder.with_name("field.npz"), x=x)
    result = CliRunner().invoke(cli, ["sudo", str(bundle.folder), str(file), "--json"])
    return [interval["discrepancy"] for interval in json.loads(result.stdout)["intervals"]]


def through_a_bundle(onnx, reference, x, labels):
    with tempfile.TemporaryDirectory() as folder:
        bundle = bare_bundle(Path(folder), onnx, reference)
        [probabilities] = Scorer(bundle).ensemble.certified({bundle.manifest.inputs[0].name: x}).values()
        yield "daemon", judged(on_the_device(bundle, x, probabilities), probabilities, labels)
        yield "command", judged(by_the_command(bundle, x), probabilities, labels)


def exported(model, x):
    return to_onnx(model, x[:1], options={"zipmap": False}, target_opset=17).SerializeToString()


def simulations():
    for setting in SETTINGS:
        for seed in range(SIMULATIONS):
            train, heldout, (x, y), model = simulate(setting, seed)
            p = model.predict_proba(x)
            profile = Sudo(Labelled(*train), Labelled(*heldout), seed=seed).profile(x, p)
            yield setting, "as published", judged(profile.discrepancy, p, y)
            if setting == "shift":
                like_train = [((1, 1), 500, 0), ((2, 2), 500, 1)]
                known, labels = clouds(like_train, 0.8, np.random.default_rng(SIMULATIONS + seed))
                x, reference = x.astype(np.float32), {"x": known.astype(np.float32), "y": labels}
                for way, figures in through_a_bundle(exported(model, x), reference, x, y):
                    yield setting, way, figures


def sentiment():
    data = np.load(Path(os.environ["NIGHTROUND_DATA"]) / "data/sentiment/sentiment.npz")
    present, y, site = (data["x"] > 0).astype(np.float32), data["y"].astype(int), data["site"]
    distinct = np.unique(data["group"], return_index=True)[1]
    for seed in range(SENTIMENT_SPLITS):
        rng = np.random.default_rng(seed)
        books, field = (
            rng.permutation(distinct[site[distinct] == name]) for name in ("books", "electronics")
        )
        train, held = books[:1200], books[1200:]
        x = present[:, present[train].sum(axis=0) >= 5]  # the terms that book reviews use
        known = Labelled(x[train], y[train]), Labelled(x[held], y[held])
        for name, rate in LEARNING_RATES.items():
            network = MLPClassifier(
                (100, 50), learning_rate_init=rate, batch_size=32, max_iter=20, random_state=seed
            )
            model = make_pipeline(StandardScaler(), network).fit(x[train], y[train])
            p = model.predict_proba(x[field])
            ways = {"as published": {}, "100 draws of 25": {"draw_size": 25, "repeats": 100}}
            if "overconfident" in name:
                ways["the same, equal count"] = ways["100 draws of 25"] | {"intervals": equal_count_cuts(p)}
            for way, settings in ways.items():
                sudo = Sudo(*known, seed=seed, **settings)
                yield name, way, judged(sudo.profile(x[field], p).discrepancy, p, y[field], sudo.intervals)
            reference = {"x": x[held], "y": y[held]}
            for way, figures in through_a_bundle(exported(model, x), reference, x[field], y[field]):
                yield name, way, figures


def intensive_care(yardsticks):
    for root in yardsticks:
        onnx, reference = (root / "icu/certified.onnx").read_bytes(), np.load(root / "icu/reference.npz")
        for name in ("clean-0", "clean-1", "site-CCU", "site-CSRU"):
            stream = np.load(root / f"icu.truth/labelled/{name}.npz")
            for way, figures in through_a_bundle(onnx, reference, stream["x"], stream["y"]):
                yield "ICU, same units" if "clean" in name else "ICU, other units", way, figures


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    print(f"{'data':<26}{'run':<23}runs   SUDO: median (lowest, highest)   mean probability")
    for rows in (simulations(), intensive_care(map(Path, sys.argv[1:])), sentiment()):
        results = defaultdict(list)
        for data, way, figures in rows:
            results[data, way].append(figures)
        for (data, way), figures in results.items():
            found, plain = np.transpose(figures)
            spread = "{:+.3f} ({:+.2f}, {:+.2f})".format(*np.quantile(found, [0.5, 0, 1]))
            print(f"{data:<26}{way:<23}{len(found):4}   {spread:<33}{np.median(plain):+.3f}", flush=True)


if __name__ == "__main__":
    main()
