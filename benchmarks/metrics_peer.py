"""NannyML's half of `metrics.py`, in its own environment: python metrics_peer.py FOLDER TRUTH"""

import json
import os
import sys
import warnings
from pathlib import Path

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"

import nannyml
import numpy as np
import pandas as pd

NAMES = {"sensitivity": "recall", "ppv": "precision", "auroc": "roc_auc"}


def frame(file):
    """Class 1 against the rest."""
    outputs = np.load(file).astype(float)
    return pd.DataFrame({"score": outputs[:, 1], "called": (outputs.argmax(axis=1) == 1) * 1})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, truth = map(Path, sys.argv[1:])
    reference = frame(truth / "reference.npy").assign(y=(np.load(folder / "reference.npz")["y"] == 1) * 1)
    # One chunk for each stream is CBPE at its best: the truth is that of the whole stream.
    estimator = nannyml.CBPE(
        list(NAMES.values()),
        y_pred_proba="score",
        y_pred="called",
        y_true="y",
        problem_type="classification_binary",
        chunk_number=1,
    ).fit(reference)
    found = {}
    for stream in folder.glob("streams/*.npz"):
        result = estimator.estimate(frame(truth / f"{stream.stem}.npy")).filter(period="analysis").to_df()
        values = {ours: float(result[theirs]["value"].iloc[0]) for ours, theirs in NAMES.items()}
        found[stream.stem] = {name: None if np.isnan(value) else value for name, value in values.items()}
    print(json.dumps(found))
