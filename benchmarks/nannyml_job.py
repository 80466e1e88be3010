"""NannyML's side of benchmarks/beside_nannyml.py, for its own environment: fit|all|cbpe FOLDER"""

import os
import pickle
import sys
from pathlib import Path

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"

import nannyml
import numpy as np
import pandas as pd


def frame(path):
    arrays = np.load(path)
    inputs = pd.DataFrame(arrays["x"]).add_prefix("x")
    return inputs.assign(p=arrays["p"], guess=(arrays["p"] > 0.5).astype(int), y=arrays["y"])


def fit(folder):
    reference = frame(folder / "peer-reference.npz")
    inputs = list(reference.filter(regex=r"^x\d"))
    tools = [
        nannyml.CBPE(["accuracy"], "p", "y", "classification_binary", y_pred="guess"),
        nannyml.UnivariateDriftCalculator(inputs),
        nannyml.DataReconstructionDriftCalculator(inputs),
    ]
    (folder / "peer.pickle").write_bytes(pickle.dumps([tool.fit(reference) for tool in tools]))


def judge(folder, with_drift):
    performance, *drift = pickle.loads((folder / "peer.pickle").read_bytes())
    stream = frame(folder / "peer-stream.npz").drop(columns="y")
    print(performance.estimate(stream).to_df())
    for calculator in drift if with_drift else []:
        print(calculator.calculate(stream).to_df())


if __name__ == "__main__":
    job, folder = sys.argv[1], Path(sys.argv[2])
    if job == "fit":
        fit(folder)
    else:
        judge(folder, with_drift=job == "all")
