"""The estimates of sensitivity, PPV and AUROC on the yardstick's classifiers, beside NannyML's CBPE.

    python benchmarks/metrics.py WORK SEED PYTHON

WORK is from `yardstick/make.py WORK SEED`, and PYTHON has `yardstick/peer-requirements.txt`. Class 1 is the
positive one. A bundle already in WORK/NAME/metrics-bundle is used as it is.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import precision_score, recall_score, roc_auc_score

sys.path.insert(0, str(Path(__file__).parent / "yardstick"))
from make import workloads
from workload import split, streams

from nightround_models import build, replay

METRICS = ("sensitivity", "ppv", "auroc")
FEWEST_CALLED = 10  # below this, the true PPV is mostly chance


def true_values(labels, outputs):
    positive, called = labels == 1, outputs.argmax(axis=1) == 1
    return {
        "sensitivity": recall_score(positive, called),
        "ppv": precision_score(positive, called) if called.sum() >= FEWEST_CALLED else np.nan,
        "auroc": roc_auc_score(positive, outputs[:, 1]),
    }


def rows(work, root, seed, python):
    folder, truth = root / work.name, root / f"{work.name}.truth"
    if not (bundle := folder / "metrics-bundle").exists():
        build(
            folder / "recipe.toml", out=bundle, positive="1", **{f"{name}_tolerance": 0.1 for name in METRICS}
        )
    peer_script = Path(__file__).with_name("metrics_peer.py")
    peer = json.loads(subprocess.check_output([python, peer_script, folder, truth]))
    rng = np.random.default_rng(seed)
    _, reference, field = split(work.home, rng)
    before = true_values(reference.y, np.load(truth / "reference.npy"))
    for kind, name, stream in streams(work, field, rng):
        result = replay(bundle, folder / "streams" / f"{name}.npz")
        estimates = {each.kind: each for each in result.whole.estimates} if result.whole else {}
        for metric, true in true_values(stream.y, np.load(truth / f"{name}.npy")).items():
            if np.isnan(true) or not (ours := estimates.get(metric)):
                continue
            rival = peer[name][metric]
            yield {
                "workload": work.name,
                "stream": name,
                "kind": kind,
                "metric": metric,
                "true": true,
                "estimate": ours.value,
                "low": ours.low,
                "high": ours.high,
                "no change": abs(before[metric] - true),
                "CBPE": abs((before[metric] if rival is None else rival) - true),
                "Nightround": abs(ours.value - true),
                "covered": ours.low <= true <= ours.high,
                "width": ours.high - ours.low,
                "harm": "harm" in result.alarms,
                "predictions": "predictions" in result.alarms,
            }


if __name__ == "__main__":
    root, seed, python = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    classifiers = [
        work for work in workloads() if work.home.y.dtype.kind != "f" and (root / work.name).exists()
    ]
    table = pd.DataFrame([row for work in classifiers for row in rows(work, root, seed, python)])
    table.to_csv(root / "metrics.csv", index=False)
    shown = ["no change", "CBPE", "Nightround", "covered", "width"]
    print(table.groupby(["metric", "workload"])[shown].mean().round(3), end="\n\n")
    print(table.groupby("metric")[shown].mean().round(3), end="\n\n")
    print(table[table.metric == "auroc"].groupby("kind")[["harm", "predictions"]].agg(["sum", "count"]))
