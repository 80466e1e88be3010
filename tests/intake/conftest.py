import json

import numpy as np
import onnx
import pytest

from nightround.bundle.runtime import Model
from nightround_models import intake
from nightround_models.recipe import read_recipe


class Office:
    """A folder with models and data, from which recipes are prepared."""

    def __init__(self, folder):
        self.folder = folder

    def graph(self, signature, body, name="model", **constants):
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> g {signature} {{{body}}}')
        for key, value in constants.items():
            array = np.asarray(value)
            array = array.astype(np.float32) if array.dtype == float else array
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, key))
        return self.model(model, name)

    def model(self, model, name="model"):
        onnx.save(model, self.folder / f"{name}.onnx")
        return model

    def data(self, name="reference", **arrays):
        np.savez(self.folder / f"{name}.npz", **arrays)
        return self.folder / f"{name}.npz"

    def prepare(self, tables="", **keys):
        """The certified model is its own verifier unless the keys say otherwise. None removes a key."""
        usual = {"name": "test", "task": "classification", "tolerance": 0.05, "certified": "model.onnx"}
        keys = {**usual, "reference": "reference.npz", "verifiers": ["model.onnx"], **keys}
        lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None]
        (self.folder / "recipe.toml").write_text("\n".join([*lines, tables]))
        return intake.prepare(read_recipe(self.folder / "recipe.toml"))

    @staticmethod
    def predict(materials, model=None, output="output"):
        model = model or materials.certified
        return Model(model.onnx, model.spec, materials.outputs)(materials.reference.inputs)[output]


@pytest.fixture
def office(tmp_path):
    return Office(tmp_path)


@pytest.fixture
def x():
    return np.random.default_rng(0).normal(size=(120, 3)).astype(np.float32)


@pytest.fixture
def softmax_office(office, x):
    """With a model whose class is its largest input, and a reference that agrees."""
    office.graph("(float[N, 3] x) => (float[N, 3] p)", "p = Softmax(x)")
    office.data(x=x, y=x.argmax(axis=1))
    return office
