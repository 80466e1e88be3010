from itertools import product

import numpy as np
import pytest
import torch
from scipy.optimize import minimize

from nightround.bundle.ensemble import EMBEDDING
from nightround.bundle.inputs import InputSpec
from nightround.bundle.runtime import open_session
from nightround.bundle.specs import OutputSpec
from nightround.modalities import MODALITIES, Axes
from nightround_models.dataset import Dataset
from nightround_models.training import TrainerSettings, count_operations, train_verifiers
from nightround_models.training.calibration.blending import best_blend
from nightround_models.training.distillation.mixup import mixup
from nightround_models.training.networks.augmentation import DISTORTIONS, Draws
from nightround_models.training.networks.geometry import draw_affine, warp
from nightround_models.training.shifts.corruptions import CORRUPTIONS
from nightround_models.training.shifts.sensors import Sensor, faulty_streams, sensors_of
from tests.support.linear_clinics import gait_lab, onnx_model, ultrasound


def test_the_blend_is_the_best_on_the_simplex():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(3, 500)) * [[1], [2], [0.1]]
    errors[2] += 3 * errors[0]
    oracle = minimize(
        lambda weights: np.mean((weights @ errors) ** 2),
        np.full(3, 1 / 3),
        bounds=[(0, 1)] * 3,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
    )
    assert best_blend(errors) == pytest.approx(oracle.x, abs=0.01)


def test_operations_are_the_multiply_adds_of_a_record():
    text = """(float[N, 3, 16, 16] x) => (float[N, 10] y) {
        maps = Conv(x, kernels)
        flat = Flatten(maps)
        y = MatMul(flat, weights)
    }"""
    model = onnx_model("v", text, kernels=np.zeros((8, 3, 5, 5)), weights=np.zeros((8 * 12 * 12, 10))).model
    assert count_operations(model) == pytest.approx(8 * 12 * 12 * (3 * 5 * 5 + 10), rel=0.05)


@pytest.mark.parametrize(
    ("modality", "shape", "mask"),
    [
        ("signal", (None, 2), ()),
        ("image", (20, 14, 3), (20, 14)),
        ("volume", (9, 12, 12), (9, 12, 12)),
        ("video", (None, 12, 12), ()),
        ("pose", MODALITIES["pose"].example_shape, ()),
    ],
)
def test_every_modality_trains_beside_a_table_and_exports(modality, shape, mask):
    rng = np.random.default_rng(0)
    inputs = [InputSpec.settle("x", "float32", shape, modality=modality), InputSpec(name="age", shape=(2,))]
    kind = (
        {"kind": "segmentation", "mask_shape": mask, "width": 2 * np.prod(mask)}
        if mask
        else {"kind": "regression", "width": 2}
    )
    output = OutputSpec(name="y", tolerance=0.1, **kind)

    def records(count, length):
        x = rng.normal(size=(count, *(size or length for size in shape)))
        return {"x": x.astype(np.float32), "age": rng.normal(size=(count, 2)).astype(np.float32)}

    def certified(block):
        return {"y": np.zeros((len(block["x"]), output.width))}

    y = rng.random((8, output.width)) < 0.5
    data = Dataset(records(8, 10), np.arange(8), np.arange(8), {"y": y}, answers={"y": y.astype(np.float32)})
    settings = TrainerSettings(epochs=1, networks=1, network_operations=1e5, faulty_copies=(240, 240))
    verifiers = train_verifiers(
        data, data, inputs, [output], certified, operations=0, settings=settings
    ).verifiers
    for verifier, length in product(verifiers, (1, 37)):
        three = records(3, length)
        three["x"][0], three["x"][1].flat[0] = np.nan, np.inf
        answers = verifier.load(inputs, [output])(three)["y"]
        assert output.task.well_formed(answers).all()
        last = {name: each[2:] for name, each in three.items()}
        alone, embedding = open_session(verifier.model).run(["y", EMBEDDING], last)
        assert alone[0] == pytest.approx(answers[2], abs=1e-4)
        assert embedding.shape[0] == 1 < embedding.shape[1]


@pytest.mark.parametrize("extent", [(50,), (12, 9), (3, 8, 8)])
@pytest.mark.parametrize("distortion", DISTORTIONS, ids=lambda each: each.__name__)
def test_each_record_draws_its_own_distortion(distortion, extent):
    generator = torch.Generator().manual_seed(0)
    block = torch.randn(1, 3, *extent, generator=generator).repeat_interleave(40, 0)
    distorted = distortion(block, Draws(generator, block))
    assert distorted.shape == block.shape
    assert distorted.isfinite().all()
    assert len(distorted.flatten(1).std(1).unique()) > 10


@pytest.mark.parametrize("rigid", [True, False])
def test_a_measurement_is_never_stretched(rigid):
    disc = (
        torch.tensor(ultrasound().data(1, seed=0).labels["disc"])
        .float()
        .view(1, 1, 24, 24)
        .repeat(50, 1, 1, 1)
    )
    moved = warp(disc, draw_affine(disc, Axes(space=(0, 1)), rigid, torch.Generator().manual_seed(0)))
    assert not torch.equal(moved, disc)
    assert torch.allclose(moved.sum((1, 2, 3)), disc.sum((1, 2, 3)), rtol=0.01) == rigid


@pytest.mark.parametrize("kind", [kind for kind, each in CORRUPTIONS.items() if not each.needs_space])
def test_a_fault_changes_a_copy_and_keeps_its_shape(kind):
    data, pristine = (gait_lab().data(10, seed=0) for _ in range(2))
    [faulty] = faulty_streams(
        data, sensors_of(data, gait_lab().inputs, [kind]), 5, 4, np.random.default_rng(0)
    )
    pairs = list(zip(faulty.inputs["pose"], data.inputs["pose"][faulty.rows.ravel()], strict=True))
    assert all((after.shape, after.dtype) == (before.shape, before.dtype) for after, before in pairs)
    assert not all(np.array_equal(*pair, equal_nan=True) for pair in pairs)
    for kept, original in zip(data.inputs["pose"], pristine.inputs["pose"], strict=True):
        np.testing.assert_array_equal(kept, original)


@pytest.mark.parametrize("kind", [kind for kind, each in CORRUPTIONS.items() if each.moves])
def test_a_mask_moves_with_its_picture(kind):
    masks = ultrasound().data(5, seed=0).labels["disc"].reshape(5, 24, 24)
    fault = Sensor(ultrasound().inputs[0], masks.astype(np.float32), [kind]).draw_fault(
        np.random.default_rng(0)
    )
    moved = fault.movement(masks[:, np.newaxis])[:, 0]
    assert (moved != masks).any()
    np.testing.assert_array_equal(fault.apply(masks.astype(np.float32)), moved)


def test_whole_numbers_stay_in_their_range_and_every_session_is_as_likely():
    session = np.array([0] * 99 + [1])
    data = Dataset({"code": np.arange(200).reshape(100, 2) % 7}, session, session)
    sensors = sensors_of(data, [InputSpec(name="code", dtype="int64", shape=(2,))])
    [faulty] = faulty_streams(data, sensors, 200, 10, np.random.default_rng(0))
    assert set(faulty.inputs["code"].ravel()) == set(range(7))
    assert session[faulty.rows].mean() == pytest.approx(0.5, abs=0.05)


def test_mixup_invents_values_but_no_codes():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.choice([1, 2, 3, 9], 100), rng.normal(size=100)])
    mixed = mixup(
        Dataset({"x": x}, np.arange(100), np.arange(100)),
        [InputSpec(name="x", shape=(2,))],
        x[:, 1:],
        1000,
        0.35,
        rng,
    ).inputs["x"]
    assert set(mixed[:, 0]) == {1, 2, 3, 9}
    assert len(set(mixed[:, 1])) > 900
