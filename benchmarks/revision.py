"""Times MarBLR's update, and replays the yardstick's labelled stroke streams with their outcomes.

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

from nightround.stats.logistic import Logistic, logit, sigmoid
from nightround.stats.revision import Reviser
from tests.support.bare_bundle import bare_bundle


def update_microseconds(covariates, rows):
    rng = np.random.default_rng(0)
    p, x = rng.uniform(0.05, 0.95, 10_000), rng.normal(size=(10_000, covariates))
    y = rng.random(len(p)) < p
    reviser = Reviser(p[-500:], y[-500:], covariates=x[-500:], regret_budget=0.1)
    update = partial(reviser.update, p[:rows], y[:rows], x[:rows])
    return 1e6 * min(timeit.repeat(update, timer=time.process_time, number=50, repeat=10)) / 50


def recalibrated(baseline, probabilities, labels, pool):
    """Each session's probability, from the outcomes of earlier pools only."""
    recursion, rows = baseline.recursion(0), baseline.rows(probabilities)
    posterior, revised = recursion.start(), []
    for start in range(0, len(rows), pool):
        batch = slice(start, start + pool)
        revised.append(recursion.predict(posterior, rows[batch]))
        posterior = recursion.update(posterior, rows[batch], labels[batch], converge=True)
    return np.concatenate(revised)


def calibration_index(probability, labels):
    """ECI: 100 times the mean squared gap to a quartic logistic fit of the outcomes."""
    score = logit(probability)
    powers = np.vander((score - score.mean()) / score.std(), 5)
    smooth = sigmoid(powers @ Logistic(np.zeros(5), 1e-6 * np.eye(5), powers, labels).mode())
    return 100 * np.mean((smooth - probability) ** 2)


def stroke(root):
    files = sorted((root / "stroke.truth/labelled").glob("*.npz"))
    onnx, reference = (root / "stroke/certified.onnx").read_bytes(), np.load(root / "stroke/reference.npz")
    with tempfile.TemporaryDirectory() as folder:
        bundle = bare_bundle(Path(folder), onnx, reference)
        command = [
            sys.executable,
            "-m",
            "nightround",
            "replay",
            bundle.folder,
            *files,
            "--outcomes",
            "--json",
        ]
        lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    for file, report in zip(files, map(json.loads, lines), strict=True):
        certified, labels = np.load(root / f"stroke.truth/{file.stem}.npy"), np.load(file)["y"]
        revised = recalibrated(bundle.statistics.outcomes[0], certified, labels, bundle.manifest.pool)
        indexes = {"certified_ECI": certified[:, 1], "revised_ECI": revised}
        figures = report["calibration"] | {key: calibration_index(p, labels) for key, p in indexes.items()}
        yield "clean" if "clean" in file.stem else file.stem, report["alarms"].get("calibration"), figures


def main():
    print("MarBLR update, microseconds: coefficients, 1 row, 100 rows, 10,000 rows, ratio of 100 to 1")
    for covariates in (0, 10):
        one, hundred, many = (update_microseconds(covariates, rows) for rows in (1, 100, 10_000))
        print(f"{2 + covariates:6}{one:8.0f}{hundred:8.0f}{many:8.0f}{hundred / one:8.2f}")
    streams = defaultdict(list)
    for root in map(Path, sys.argv[1:]):
        for name, *result in stroke(root):
            streams[name].append(result)
    shown = ["certified_log_loss", "revised_log_loss", "certified_ECI", "revised_ECI", "slope", "intercept"]
    for name, results in streams.items():
        alarms, figures = zip(*results, strict=True)
        print(f"{name}: {len(alarms)} streams, alarms at sessions {list(filter(None, alarms))}")
        for key in [*shown, "regret", "regret_bound"]:
            values = [each[key] for each in figures]
            print(f"  {key:<20}mean {np.mean(values):7.3f}   highest {max(values):7.3f}")


if __name__ == "__main__":
    main()
