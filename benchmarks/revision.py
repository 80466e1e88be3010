"""Times MarBLR's update, and replays the yardstick's labelled streams with their outcomes.

python -m benchmarks.revision [YARDSTICK_FOLDER...]
"""

import json
import subprocess
import sys
import tempfile
import time
import timeit
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from nightround.engine.engine import Engine
from nightround.outcomes.pairs import read_pairs
from nightround.stats.logistic import Logistic, logit, sigmoid
from nightround.stats.revision import Reviser
from tests.support.bare_bundle import bare_bundle

WORKLOADS = ("stroke", "icu", "fetal", "gait", "xray")
SHOWN = ("certified_log_loss", "revised_log_loss", "slope", "intercept", "regret", "regret_bound")


def update_microseconds(covariates, rows):
    rng = np.random.default_rng(0)
    p, x = rng.uniform(0.05, 0.95, 10_000), rng.normal(size=(10_000, covariates))
    y = rng.random(len(p)) < p
    reviser = Reviser(p[-500:], y[-500:], covariates=x[-500:], regret_budget=0.1)
    update = partial(reviser.update, p[:rows], y[:rows], x[:rows])
    return 1e6 * min(timeit.repeat(update, timer=time.process_time, number=50, repeat=10)) / 50


def recalibrated(bundle, probabilities, labels):
    """Each session's probability, from what a device has stored of earlier pools."""
    manifest, baseline, engine = bundle.manifest, bundle.statistics.outcomes[0], Engine(bundle, seed=0)
    recursion, revised = baseline.recursion(0), []
    for start in range(0, len(labels), manifest.pool):
        p, y = probabilities[start : start + manifest.pool], labels[start : start + manifest.pool]
        stored = engine.snapshot().outcomes[0].cohorts[0].recalibration
        revised.append(
            recursion.predict(stored.posterior() if stored else recursion.start(), baseline.rows(p))
        )
        if len(y) == manifest.pool:
            engine.add_outcomes(read_pairs(manifest, None, p.tolist(), y.tolist(), None))
    return np.concatenate(revised)


def calibration_index(probability, labels):
    """ECI: 100 times the mean squared gap to a quartic logistic fit of the outcomes."""
    score = logit(probability)
    powers = np.vander((score - score.mean()) / score.std(), 5)
    smooth = sigmoid(powers @ Logistic(np.zeros(5), 1e-6 * np.eye(5), powers, labels).mode())
    return 100 * np.mean((smooth - probability) ** 2)


def replayed(root, name):
    """For each stream: its kind, the session that raised `calibration`, and figures of recalibration."""
    truth = root / f"{name}.truth"
    files, facts = sorted(truth.glob("labelled/*.npz")), json.loads((truth / "answers.json").read_text())
    onnx, reference = (root / name / "certified.onnx").read_bytes(), np.load(root / name / "reference.npz")
    with tempfile.TemporaryDirectory() as folder:
        bundle = bare_bundle(Path(folder), onnx, reference, task=facts["task"], tolerance=facts["tolerance"])
        command = [sys.executable, "-m", "nightround", "replay", "--outcomes", "--json", bundle.folder]
        lines = subprocess.run([*command, *files], capture_output=True, check=True).stdout.splitlines()
    for file, report in zip(files, map(json.loads, lines), strict=True):
        rise = (facts["streams"][file.stem]["error"] - facts["reference_error"]) / facts["tolerance"]
        figures = {"error rise in tolerances": rise}
        if name == "stroke":
            certified, labels = np.load(truth / f"{file.stem}.npy"), np.load(file)["y"]
            revised = recalibrated(bundle, certified, labels)
            figures |= {key: report["calibration"][key] for key in SHOWN}
            figures["certified ECI"] = calibration_index(certified[:, 1], labels)
            figures["revised ECI"] = calibration_index(revised, labels)
        yield "clean" if "clean" in file.stem else file.stem, report["alarms"].get("calibration"), figures


def main():
    print("MarBLR update, microseconds: coefficients, 1 row, 100 rows, 10,000 rows, ratio of 100 to 1")
    for covariates in (0, 10):
        one, hundred, many = (update_microseconds(covariates, rows) for rows in (1, 100, 10_000))
        print(f"{2 + covariates:6}{one:8.0f}{hundred:8.0f}{many:8.0f}{hundred / one:8.2f}")
    for name in WORKLOADS:
        streams = defaultdict(list)
        for root in map(Path, sys.argv[1:]):
            for kind, *result in replayed(root, name):
                streams[kind].append(result)
        for kind, results in streams.items():
            alarms, figures = zip(*results, strict=True)
            print(f"{name}, {kind}: {len(alarms)} streams, alarms at sessions {list(filter(None, alarms))}")
            for key in figures[0]:
                values = [each[key] for each in figures]
                print(f"  {key:<26}mean {np.mean(values):7.3f}   highest {max(values):7.3f}", flush=True)


if __name__ == "__main__":
    main()
