"""A made-up table of 20 correlated features, with a network as its certified model."""

import numpy as np
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier

FEATURES = 20
RECIPE = """
name = "table"
task = "classification"
certified = "certified.onnx"
reference = "reference.npz"
train = "train.npz"
tolerance = 0.05
"""


def rows(count, seed):
    nature, rng = np.random.default_rng(0), np.random.default_rng([1, seed])
    causes = rng.normal(size=(count, 8))
    x = causes @ nature.normal(size=(8, FEATURES)) / 3 + rng.normal(0, 0.5, (count, FEATURES))
    risk = causes[:, 0] + causes[:, 1] * causes[:, 2] + np.abs(causes[:, 3]) - 1.5
    return x.astype(np.float32), (rng.logistic(0, 0.5, count) < risk).astype(int)


def write_recipe(folder, train=4000, reference=2000):
    """Returns the certified model as scikit-learn has it."""
    folder.mkdir(parents=True, exist_ok=True)
    for seed, (name, count) in enumerate({"train": train, "reference": reference}.items()):
        x, y = rows(count, seed)
        np.savez(folder / f"{name}.npz", x=x, y=y)
    model = MLPClassifier((64,), alpha=0.1, tol=1e-2, random_state=0).fit(*rows(4000, seed=0))
    exported = to_onnx(model, x[:1], target_opset=17, options={"zipmap": False})
    (folder / "certified.onnx").write_bytes(exported.SerializeToString())
    (folder / "recipe.toml").write_text(RECIPE)
    return model
