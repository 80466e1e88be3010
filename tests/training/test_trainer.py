from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper

from nightround.errors import NightroundError
from nightround_models.training import Candidate, TrainerSettings, count_operations, train_stand_in
from nightround_models.training.operations import OPERATIONS_PER_MILLISECOND
from tests.support.linear_clinics import gait_lab, radiology, ultrasound, ward

QUICK = {"network_operations": 4e5, "usual_epochs": 100}


@pytest.fixture(scope="module")
def monitor():
    return ward().trained_monitor(subjects=300)


def assert_follows(monitor, field, broken):
    """Near the truth on sound inputs, and with most of a fault's harm, which must be severe."""
    sound, faulty = (monitor.errors(inputs, field.labels) for inputs in (field.inputs, broken))
    for output in monitor.clinic.outputs:
        (true, estimate), (true_after, estimate_after) = sound[output.name], faulty[output.name]
        assert estimate == pytest.approx(true, abs=output.tolerance), output.name
        assert true_after - true > 2 * output.tolerance, output.name
        assert estimate_after - estimate == pytest.approx(true_after - true, rel=0.4), output.name


@pytest.mark.parametrize(
    "fault",
    [lambda lab: lab + 4, lambda lab: lab * 0, np.negative, np.log],
    ids=["offset", "dead", "inverted", "logarithm"],
)
def test_every_kind_of_output_follows_a_faulty_column(monitor, fault):
    field = ward().data(3000, seed=2)
    labs = field.inputs["labs"].copy()
    labs[:, 1] = fault(labs[:, 1])
    assert_follows(monitor, field, {**field.inputs, "labs": labs})


def test_a_fault_in_a_column_that_the_model_ignores_is_no_harm(monitor):
    field = ward().data(3000, seed=2)
    errors = monitor.errors({**field.inputs, "labs": field.inputs["labs"] + [0, 0, 0, 0, 4, 0]}, field.labels)
    for output in monitor.clinic.outputs:
        true, estimate = errors[output.name]
        assert estimate == pytest.approx(true, abs=output.tolerance)


@pytest.mark.parametrize("value", [np.nan, np.inf, -3e38])
def test_verifiers_answer_whatever_they_are_fed(monitor, value):
    absurd = {"labs": np.full((2, 6), value, np.float32), "age": np.array([0, 2**62])}
    for verifier in monitor.verifiers:
        assert all(np.isfinite(answer).all() for answer in verifier(absurd).values())


def test_images_are_followed_through_a_change_of_exposure():
    clinic = radiology(side=18)
    field = clinic.data(400, seed=2)
    assert_follows(
        clinic.trained_monitor(subjects=120, **QUICK), field, {"image": field.inputs["image"] + 25}
    )


def test_masks_are_followed_through_a_change_of_gain():
    field = ultrasound().data(100, seed=2)
    monitor = ultrasound().trained_monitor(subjects=60, **QUICK)
    assert_follows(monitor, field, {"image": field.inputs["image"] * 0.55})


def test_pose_sequences_are_followed_when_a_keypoint_freezes():
    monitor, field = gait_lab().trained_monitor(subjects=60, **QUICK), gait_lab().data(200, seed=2)
    frozen = gait_lab().data(200, seed=2).inputs
    for pose in frozen["pose"]:
        pose[:, 0] = 0
    assert_follows(monitor, field, frozen)
    for verifier in monitor.verifiers:
        assert np.isfinite(verifier({"pose": np.full((1, 1, 17, 3), np.nan)})["speed"]).all()


def train_small(**options):
    return ward().train(ward().data(30, seed=0), ward().data(60, seed=1), **options).verifiers


def test_the_same_seed_gives_the_same_verifiers():
    first = train_small(seed=7)
    assert len(first) >= 2
    assert train_small(seed=7) == first != train_small(seed=8)


def test_the_verifiers_keep_within_both_budgets():
    verifiers = train_small(milliseconds=0.008, megabytes=0.03)
    assert sum(len(each.model) for each in verifiers) <= 30_000
    assert sum(count_operations(each.model) for each in verifiers) <= 0.008 * OPERATIONS_PER_MILLISECOND


def test_a_budget_that_nothing_fits_is_refused_with_the_nearest_cost():
    with pytest.raises(NightroundError, match=r"nearest takes [\d.]+ ms a record and [\d.]+ MB"):
        train_small(megabytes=0.001)


def test_a_better_candidate_from_elsewhere_is_kept():
    clinic = ward()
    seasoned = clinic.train(clinic.data(200, seed=3), clinic.data(100, seed=4)).verifiers[0]
    outsider = Candidate("outsider", seasoned.model)
    assert (
        outsider in clinic.train(clinic.data(8, seed=0), clinic.data(200, seed=1), extra=[outsider]).verifiers
    )


def test_too_few_subjects_are_refused():
    with pytest.raises(NightroundError, match="has 3 subjects"):
        ward().train(ward().data(3, seed=0), ward().data(60, seed=1))


def train_on_images(**settings):
    clinic = radiology(side=18)
    return clinic.train(clinic.data(40, seed=0), clinic.data(40, seed=1), epochs=3, **settings).verifiers


def test_networks_do_not_depend_on_the_number_of_cores(monkeypatch):
    side_by_side = train_on_images()
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    assert train_on_images() == side_by_side != train_on_images(seed=1)


def test_a_pretrained_backbone_is_fine_tuned(tmp_path):
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 7, 3), torch.nn.BatchNorm2d(7), torch.nn.ReLU()).eval()
    batch = {0: torch.export.Dim("batch")}
    program = torch.export.export(backbone, (torch.zeros(2, 3, 18, 18),), dynamic_shapes=[batch])
    torch.export.save(program, tmp_path / "backbone.pt2")
    [verifier] = train_on_images(backbone=tmp_path / "backbone.pt2")
    weights = [
        numpy_helper.to_array(each) for each in onnx.load_from_string(verifier.model).graph.initializer
    ]
    [tuned] = [each for each in weights if each.shape == (7, 3, 3, 3)]
    assert 0 < np.abs(tuned - backbone[0].weight.detach().numpy()).max() < 0.01


def test_a_backbone_that_does_not_load_is_refused(tmp_path):
    (tmp_path / "backbone.pt2").write_text("weights")
    with pytest.raises(NightroundError, match=r"shape \[3, 18, 18\].*torch.export.save"):
        train_on_images(backbone=tmp_path / "backbone.pt2")


def test_without_labels_the_certified_model_is_distilled():
    clinic = ward()
    reference, field = clinic.data(300, seed=1), clinic.data(3000, seed=2)
    verifiers = clinic.train(replace(clinic.data(200, seed=0), labels={}), reference).verifiers
    labs = field.inputs["labs"] + [0, 4, 0, 0, 0, 0]
    assert_follows(clinic.monitor(reference, verifiers), field, {**field.inputs, "labs": labs})


def test_a_stand_in_is_fooled_as_the_closed_model_is():
    clinic = ward()
    stand_in = clinic.load(
        train_stand_in([clinic.data(600, seed=0)], clinic.inputs, clinic.outputs, TrainerSettings())
    )
    field = clinic.data(500, seed=2)
    faulty = {**field.inputs, "labs": field.inputs["labs"] + [0, 2, 0, 0, 0, 0]}
    rise = stand_in(faulty)["dose"] - field.answers["dose"]
    assert np.abs(stand_in(field.inputs)["dose"] - field.answers["dose"]).mean() < 0.05
    assert rise.mean() == pytest.approx(2 / 3, rel=0.3)
