"""A small made-up clinic with real ONNX models, and bundles built from it.

Its verifiers are given rather than trained, so a bundle takes well under a second. Like trained ones, they
ignore a value that is far out of range, where the certified model believes it.
"""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from nightround_models.building.assemble import build_bundle
from nightround_models.recipe import read_recipe

CHANNELS = ["temp", "pulse", "pressure", "age"]
MEAN = np.array([37, 80, 120, 60], np.float32)
DEVIATION = np.array([1, 15, 20, 15], np.float32)
WEIGHTS = np.array([1.0, 1.2, -1.0, 0.8], np.float32)
BIAS = -1.2


def patients(count, seed=0):
    """Inputs and true classes."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(count, 4))
    ill = rng.random(count) < 1 / (1 + np.exp(-(z @ WEIGHTS + BIAS)))
    return (MEAN + DEVIATION * z).astype(np.float32), ill.astype(int)


def certified_output(x):
    """What the application would report: a probability for each class."""
    ill = (1 + np.tanh(((x - MEAN) / DEVIATION @ WEIGHTS + BIAS) / 2)) / 2
    return np.stack([1 - ill, ill], axis=-1).astype(np.float32)


def in_fahrenheit(x):
    return (x * [1.8, 1, 1, 1] + [32, 0, 0, 0]).astype(np.float32)


def logistic_model(weights=WEIGHTS, trusted_within=np.inf):
    constants = {
        "mean": MEAN,
        "deviation": DEVIATION,
        "limit": trusted_within,
        "zero": 0,
        "weights": np.outer(weights, [0, 1]),
        "bias": [0, BIAS],
    }
    nodes = [
        helper.make_node("Sub", ["x", "mean"], ["centred"]),
        helper.make_node("Div", ["centred", "deviation"], ["z"]),
        helper.make_node("Abs", ["z"], ["size"]),
        helper.make_node("Greater", ["size", "limit"], ["wild"]),
        helper.make_node("Where", ["wild", "zero", "z"], ["trusted"]),
        helper.make_node("Gemm", ["trusted", "weights", "bias"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["probabilities"]),
    ]
    graph = helper.make_graph(
        nodes,
        "logistic",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, ["N", 4])],
        [helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["N", 2])],
        [numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def write_recipe(folder, extra="", *, reference=400, seed=1, verifiers=None, tolerance=0.05):
    """`extra` is more of the recipe, such as `groups = ["F", "M"]`. `verifiers` are ONNX models."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    verifiers = verifiers or [
        logistic_model(WEIGHTS * [1.1, 0.85, 1.1, 0.9], trusted_within=5),
        logistic_model(WEIGHTS * [0.85, 1.1, 0.9, 1.15], trusted_within=6),
    ]
    names = [f"verifier-{number}.onnx" for number in range(len(verifiers))]
    for name, model in zip(["certified.onnx", *names], [logistic_model(), *verifiers], strict=True):
        (folder / name).write_bytes(model.SerializeToString())
    x, y = patients(reference, seed)
    np.savez(folder / "reference.npz", x=x, y=y, group=np.resize(["F", "M"], reference))
    (folder / "recipe.toml").write_text(
        'name = "ward"\ntask = "classification"\ncertified = "certified.onnx"\nreference = "reference.npz"\n'
        f"verifiers = {names}\ntolerance = {tolerance}\nchannels = {CHANNELS}\n{extra}\n"
    )
    return folder / "recipe.toml"


def build(folder, extra="", **options):
    """Builds `folder`/bundle and returns it loaded; its path is `.folder`."""
    recipe = read_recipe(write_recipe(folder, extra, **options))
    return build_bundle(recipe, Path(folder) / "bundle").bundle
