"""Remakes the demo's patients and bundle from the SUPPORT2 study. Run it with `make demo-data`.

It plays the device maker: trains a "certified" network, writes a recipe and builds it.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from SurvSet.data import SurvLoader

from deploy.device_copy import write_device_copy
from nightround.demo.ward import BUNDLE, PATIENTS
from nightround_models import build

INPUTS = {
    "age": "num_age",
    "comorbidities": "num_num_co",
    "days_in_hospital": "num_hday",
    "coma_score": "num_scoma",
    "blood_pressure": "num_meanbp",
    "heart_rate": "num_hrt",
    "breathing_rate": "num_resp",
    "temp": "num_temp",
    "white_cells": "num_wblc",
    "creatinine": "num_crea",
    "sodium": "num_sod",
}
DAYS = 60  # every patient was followed for longer
DEMO_PATIENTS = 330
REFERENCE_PATIENTS = 1500
RECIPE = f"""
name = "support2"
task = "classification"
certified = "certified.onnx"
reference = "reference.npz"
train = "train.npz"
tolerance = 0.05
channels = {list(INPUTS)}

[training]
megabytes = 0.3
"""


def main():
    study = SurvLoader().load_dataset("support2")["df"].dropna(subset=list(INPUTS.values()))
    study = study.sample(frac=1, random_state=0)
    x = study[list(INPUTS.values())].to_numpy(float).round(1).astype(np.float32)
    y = ((study.event == 1) & (study.time <= DAYS)).to_numpy(int)
    demo, reference, train = np.split(np.arange(len(x)), np.cumsum([DEMO_PATIENTS, REFERENCE_PATIENTS]))

    network = MLPClassifier((32,), alpha=0.1, max_iter=500, tol=1e-3, random_state=0)
    model = make_pipeline(StandardScaler(), network).fit(x[train], y[train])
    with tempfile.TemporaryDirectory() as scratch:
        office = Path(scratch)
        exported = to_onnx(model, x[:1], name="support2", target_opset=17, options={"zipmap": False})
        (office / "certified.onnx").write_bytes(exported.SerializeToString())
        np.savez(office / "reference.npz", x=x[reference], y=y[reference])
        np.savez(office / "train.npz", x=x[train], y=y[train])
        (office / "recipe.toml").write_text(RECIPE)
        print(built := build(office / "recipe.toml", out=office / "bundle"))
        shutil.rmtree(BUNDLE)
        write_device_copy(built.bundle, BUNDLE)
    table = np.column_stack([x[demo], y[demo]])
    np.savetxt(PATIENTS, table, "%g", ",", header=",".join([*INPUTS, "died"]), comments="")


if __name__ == "__main__":
    main()
