"""Rewrite yardstick workloads with each model's answers in place of the model.

python closed_models.py FOLDER CLOSED, then python yardstick/score.py CLOSED
"""

import os
import shutil
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # must precede the import

import numpy as np
import onnxruntime


def close(workload: Path, out: Path) -> None:
    model = onnxruntime.InferenceSession(workload / "certified.onnx")
    (out / "streams").mkdir(parents=True)
    for path in [*workload.glob("*.npz"), *workload.glob("streams/*.npz")]:
        data = dict(np.load(path))
        answers = model.run(None, {"x": data["x"].astype(np.float32)})[-1]
        np.savez(out / path.relative_to(workload), **data, output=answers)
    recipe = (workload / "recipe.toml").read_text()
    (out / "recipe.toml").write_text(recipe.replace('certified = "certified.onnx"\n', ""))


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    for truth in sorted(source.glob("*.truth")):
        close(truth.with_suffix(""), target / truth.stem)
        shutil.copytree(truth, target / truth.name)
