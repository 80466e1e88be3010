"""A bundle for what needs no verifiers, such as SUDO and late outcomes: the model verifies itself."""

import numpy as np

from nightround_models.building.assemble import build_bundle
from nightround_models.recipe import read_recipe


def bare_bundle(folder, onnx, reference, extra="", task="classification", tolerance=0.05):
    for name in ("certified.onnx", "copy.onnx"):
        (folder / name).write_bytes(onnx)
    np.savez(folder / "reference.npz", **reference)
    (folder / "recipe.toml").write_text(
        f'name = "bare"\ntask = "{task}"\ncertified = "certified.onnx"\nreference = "reference.npz"\n'
        f'verifiers = ["copy.onnx"]\ntolerance = {tolerance}\n{extra}\n'
    )
    return build_bundle(read_recipe(folder / "recipe.toml"), folder / "bundle").bundle
