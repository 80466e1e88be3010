"""Each kind of exported model, run by onnxruntime, against its PyTorch original."""

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import OutputSpec
from nightround_models.dataset import Dataset
from nightround_models.generalization.encoding import Encoding
from nightround_models.generalization.verifiers import AcrossSites
from nightround_models.training.candidates import Candidate
from nightround_models.training.networks.export import to_onnx

RNG = np.random.default_rng(0)
OUTPUTS = [
    OutputSpec(name=kind, kind=kind, width=width, tolerance=1)
    for kind, width in (("classification", 3), ("multilabel", 2), ("regression", 1))
]


def noise(*shape):
    return RNG.normal(5, 3, shape).astype(np.float32)


def with_gaps(x):
    return np.where(RNG.random(x.shape) < 0.1, np.float32("nan"), x)


def specs_of(inputs):
    return [
        InputSpec.settle(name, x[0].dtype.name, (None, 2) if x.dtype == object else x.shape[1:])
        for name, x in inputs.items()
    ]


KINDS = {
    "table": ({"x": with_gaps(noise(60, 5))}, (10,)),
    "signal": ({"x": with_gaps(noise(20, 3, 70))}, (3, 70)),
    "long signal": ({"x": noise(20, 1000, 2)}, (2, 256)),
    "signals of any length": ({"x": records.stack([noise(40 + row, 2) for row in range(21)])}, (2, 50)),
    "grey image": ({"x": noise(20, 28, 28)}, (1, 32, 32)),
    "colour image": ({"x": RNG.integers(0, 256, (20, 64, 96, 3), np.uint8)}, (3, 32, 32)),
    "volume": ({"x": noise(20, 1, 20, 40, 40)}, (1, 16, 16, 16)),
    "several inputs": ({"vitals": noise(20, 4), "trace": noise(20, 2, 32)}, (68,)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_exported_model_agrees_with_its_original(kind):
    inputs, record_shape = KINDS[kind]
    specs, count = specs_of(inputs), records.count(inputs)
    values, rows = np.linspace(100, 200, count)[:, np.newaxis], np.arange(count)
    labels = {"classification": rows % 3, "multilabel": np.eye(count, 2), "regression": values}
    model = AcrossSites(Dataset(inputs, rows, rows, labels), specs, OUTPUTS)
    assert model.encoding.record_shape == record_shape
    model.weights = 3 * torch.tensor(model.architecture.initial_weights(np.random.default_rng(1)))
    exported = Candidate(kind, to_onnx(model, specs, list(labels)))

    got = exported.load(specs, OUTPUTS)(inputs)
    encoded = torch.tensor(model.encoding.transform(inputs))
    logits = model.architecture.apply(model.weights[None], encoded[None])[1][0].numpy()
    assert logits.std(axis=0).min() > 0.01
    np.testing.assert_allclose(got["classification"], softmax(logits[:, :3], axis=1), atol=1e-5)
    np.testing.assert_allclose(got["multilabel"], expit(logits[:, 3:5]), atol=1e-5)
    np.testing.assert_allclose((got["regression"] - 150) / values.std(), logits[:, 5:], atol=5e-5)


def test_a_table_is_standardised_bounded_and_blind_to_what_never_varied():
    nan, inf = np.nan, np.inf
    seen = np.float32([[1, 7, nan, 0], [3, 7, nan, nan], [1, 7, nan, 4], [3, 7, nan, nan]])
    encoding = Encoding(specs_of({"x": seen}), {"x": seen})
    later = np.float32([[4, 9, 120, nan], [-inf, 7, nan, 1e30]])
    np.testing.assert_array_equal(encoding.transform({"x": later}), [[2, 0, 0, 0, 1], [-8, 0, 0, 8, 0]])
