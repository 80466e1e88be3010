import ast
from pathlib import Path

import numpy as np
import pytest

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.modalities import MODALITIES
from nightround_models import stressing
from nightround_models.stressing import time_faults
from nightround_models.stressing.arranged import ArrangedInput
from nightround_models.stressing.image_faults import image_faults, volume_faults
from nightround_models.stressing.pose_faults import mirror_order, pose_faults
from tests.support import walks


def arranged(shape, dtype="float32", **keys):
    return ArrangedInput(InputSpec.settle("x", dtype, shape, **keys))


def examples(shape):
    return np.random.default_rng(0).normal(size=(30, *(size or 40 for size in shape))).astype(np.float32)


@pytest.mark.parametrize(
    ("shape", "laid_out"),
    [
        ((), (1, 30)),
        ((12,), (12, 30)),
        ((500, 3), (3, 500)),
        ((None,), (1, 40)),
        ((28, 28), (1, 28, 28)),
        ((33, 33, 3), (3, 33, 33)),
        ((10, 20, 20, 2), (2, 10, 20, 20)),
        ((None, 32, 32), (1, 40, 32, 32)),
        ((None, 17, 3), (17, 40, 3)),
        ((3, 100, 25), (25, 100, 3)),
        ((10, 33, 2), (33, 10, 2)),
    ],
)
def test_each_input_is_laid_out_for_its_faults_and_put_back_as_it_was(shape, laid_out):
    inputs = {"x": examples(shape)}
    assert next(arranged(shape).parts(inputs)).shape == laid_out
    assert np.array_equal(arranged(shape).alter(lambda x, _: x)(inputs, None)["x"], inputs["x"])


@pytest.mark.parametrize("kind", list(MODALITIES), ids=lambda kind: kind.name)
def test_a_fault_never_touches_the_data_that_it_was_given(kind):
    inputs = {"x": examples(kind.example_shape)}
    altered = arranged(kind.example_shape, modality=kind.name).alter(lambda x, _: np.negative(x, out=x))
    assert np.array_equal(altered(inputs, None)["x"], -examples(kind.example_shape))
    assert np.array_equal(inputs["x"], examples(kind.example_shape))


def test_whole_numbers_saturate_as_a_sensor_would():
    column = np.array([[10, 200]], np.uint8)
    altered = arranged((2,), "uint8").alter(lambda x, _: 2 * x)({"x": column}, None)["x"]
    assert (altered.tolist(), altered.dtype) == ([[20, 255]], np.uint8)


@pytest.mark.parametrize("stretches", [True, False])
def test_another_sampling_rate_scales_the_steps(stretches):
    ramp = np.arange(41.0)[np.newaxis]
    for label, step, length in (("times 0.5", 2, 21), ("times 2", 0.5, 81)):
        resampled = time_faults.rates(stretches)[label](ramp, None)[0]
        assert np.abs(np.diff(resampled)) == pytest.approx(step)
        assert len(resampled) == (length if stretches else 41)


@pytest.mark.parametrize("stretches", [True, False])
def test_lost_samples_are_left_out_or_held(stretches):
    arrived = time_faults.losses(stretches)["25% lost"](
        np.arange(4000.0)[np.newaxis], np.random.default_rng(0)
    )[0]
    assert len(set(arrived)) == pytest.approx(3000, abs=80)
    assert len(arrived) == (len(set(arrived)) if stretches else 4000)
    assert (np.diff(arrived) >= 0).all()


@pytest.mark.parametrize("shape", [(3, 20, 30), (3, 24, 20, 30)])
def test_every_image_fault_changes_the_image_and_keeps_its_shape(shape):
    rng = np.random.default_rng(0)
    image = rng.uniform(0, 255, shape)
    faults = image_faults(0, 255, planes=3) | (volume_faults(0) if len(shape) > 3 else {})
    for strengths in faults.values():
        for change in strengths.values():
            changed = change(image.copy(), rng)
            assert changed.shape == image.shape
            assert not np.allclose(changed, image)
            assert -1e-6 <= changed.min() <= changed.max() <= 255 + 1e-6


def faulted_walk(title, label):
    pose = walks.walks(1).poses[0]
    inputs = {"x": records.stack([pose])}
    view = arranged((None, 17, 3))
    shifts = {
        (each.kind.title, each.label): each for each in pose_faults(view, list(view.parts(inputs)), True, [])
    }
    return pose, shifts[title, label].alter(inputs, np.random.default_rng(0))["x"][0]


def test_a_tilt_turns_the_pose_and_leaves_gaps_and_confidence_alone():
    pose, tilted = faulted_walk("Camera tilt", "+15°")
    trunk, turned = ((each[:, 5, :2] - each[:, 11, :2]) @ [1, 1j] for each in (pose, tilted))
    assert np.nanmax(np.abs(turned - trunk * np.exp(1j * np.radians(15)))) < 1e-5
    assert np.array_equal(tilted[..., 2], pose[..., 2], equal_nan=True)
    assert np.array_equal(np.isnan(tilted), np.isnan(pose))


def test_swapped_sides_exchange_each_pair():
    pose, swapped = faulted_walk("Left and right swapped", "in 100% of frames")
    for name in ("nose", "left_knee", "left_ear"):
        one, twin = walks.KEYPOINTS.index(name), walks.KEYPOINTS.index(name.replace("left", "right"))
        assert np.array_equal(swapped[:, [one, twin]], pose[:, [twin, one]], equal_nan=True)


@pytest.mark.parametrize(
    "names",
    [
        ["Neck", "LKnee", "RKnee"],
        ["pelvis", "heel_l", "heel_r"],
        ["label", "Knee Left", "Knee Right"],
        ["neck", "leg_l", "leg_r"],
    ],
)
def test_sides_are_paired_by_name(names):
    assert mirror_order(names, 3).tolist() == [0, 2, 1]


def test_an_unknown_skeleton_has_no_sides():
    assert mirror_order([], 14) is None


def test_the_faults_owe_nothing_to_the_trainer():
    imported = [
        node.module
        for file in Path(stressing.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom)
    ]
    assert imported
    assert not [module for module in imported if "training" in module]
