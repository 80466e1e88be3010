"""Writes a scikit-learn model of made-up ward patients, and its data, into the current folder."""

import csv
from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

INPUTS = ["age", "temp", "pulse", "pressure", "lactate"]
rng = np.random.default_rng(0)


def patients(count):
    illness = rng.normal(size=(count, 1))
    signs = illness * [0.4, 0.7, 0.8, -0.6, 0.8] + rng.normal(0, 0.7, (count, 5))
    x = signs * [14, 0.9, 16, 20, 0.6] + [64, 37.2, 86, 122, 2.2]
    x[rng.random(count) < 0.2, 4] = np.nan  # lactate is not always measured
    worse = illness[:, 0] + rng.normal(0, 0.4, count) > 0.6
    return x.round(1).astype(np.float32), np.where(worse, "deteriorated", "stable")


def save(name, first_id, x, outcomes):
    with Path(name).open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["patient_id", "site", *INPUTS, "outcome"])
        for number, (row, outcome) in enumerate(zip(x, outcomes, strict=True), first_id):
            cells = ["" if np.isnan(value) else value for value in row]
            writer.writerow([f"P{number}", "ABCDE"[number % 5], *cells, outcome])


train = patients(800)
model = make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()).fit(*train)
Path("ward.onnx").write_bytes(to_onnx(model, train[0][:1]).SerializeToString())
save("train.csv", 1000, *train)
save("reference.csv", 2000, *patients(600))
save("other-ward.csv", 3000, *patients(300))

x, _ = patients(220)
x[110:, 1] = x[110:, 1] * 1.8 + 32  # halfway through, the thermometers switch to Fahrenheit
np.savez("visits.npz", x=x, session=np.arange(len(x)))

x, outcomes = patients(700)
x[400:, 1] = (x[400:, 1] * 1.8 + 32).round(1)
save("faulty-ward.csv", 4000, x, outcomes)
