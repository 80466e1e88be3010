"""The estimate with the maker's own verifiers alone."""

import re
from dataclasses import replace

import numpy as np
import pytest

from nightround_models.training import SecondOpinion
from tests.support.linear_clinics import ward, ward_model

CLINIC = ward()
OTHER_LABS = ward_model("other-labs", columns=(3, 4, 5))


def findings(*verifiers):
    estimators = CLINIC.monitor(CLINIC.data(400, seed=1), verifiers).estimators
    return "\n".join(finding for estimator in estimators for finding in estimator.findings)


def opinions(beliefs):
    return {name: SecondOpinion(10_000, belief, np.ones(1)) for name, belief in beliefs.items()}


def test_on_the_reference_the_estimate_is_its_measured_error():
    reference = CLINIC.data(400, seed=1)
    for true, estimate in (
        CLINIC.monitor(reference, [OTHER_LABS]).errors(reference.inputs, reference.labels).values()
    ):
        assert estimate == pytest.approx(true)


def test_a_second_opinion_that_is_weaker_than_the_model_hardly_moves_the_level():
    reference = CLINIC.data(400, seed=1)
    contrary = CLINIC.load(ward_model(strength=-1.0))(reference.inputs)
    monitor = CLINIC.monitor(reference, [OTHER_LABS], opinions(contrary))
    errors = monitor.errors(reference.inputs, reference.labels)
    for output in CLINIC.outputs:
        true, estimate = errors[output.name]
        assert estimate == pytest.approx(true, abs=output.tolerance / 10)


def test_a_sound_second_opinion_lifts_a_lucky_level_by_at_most_half_a_tolerance():
    reference = CLINIC.data(400, seed=1)
    sound = CLINIC.load(ward_model())(reference.inputs)
    flawless = {output.name: output.task.decide(sound[output.name]) for output in CLINIC.outputs}
    reference = replace(reference, labels=flawless | {"dose": sound["dose"]})
    monitor = CLINIC.monitor(reference, [OTHER_LABS], opinions(sound))
    errors = monitor.errors(reference.inputs, reference.labels)
    for output, estimator in zip(CLINIC.outputs, monitor.estimators, strict=True):
        assert errors[output.name] == pytest.approx((0, output.tolerance / 2), abs=1e-6)
        assert "the reference was lucky" in " ".join(estimator.findings)


def test_a_harder_case_mix_raises_the_estimate():
    field = CLINIC.data(10_000, seed=2)
    borderline = field[np.abs(np.nanmean(field.inputs["labs"], axis=1) - 10) < 0.7]
    monitor = CLINIC.monitor(CLINIC.data(2000, seed=1), [OTHER_LABS])
    before, after = (monitor.errors(each.inputs, each.labels)["signs"] for each in (field, borderline))
    true_rise, estimated_rise = np.subtract(after, before)
    assert true_rise > 0.08
    assert estimated_rise == pytest.approx(true_rise, rel=0.4)


def test_a_small_reference_is_told_that_it_damps_the_estimate():
    small, large = (
        CLINIC.monitor(CLINIC.data(n, 1), [OTHER_LABS]).estimators[0].findings for n in (60, 2000)
    )
    assert "of a change in case mix" in " ".join(small)
    assert "of a change in case mix" not in " ".join(large)


def test_the_interval_covers_the_true_error_for_most_small_references():
    field, covered = CLINIC.data(20_000, seed=0), []
    for seed in range(1, 16):
        monitor = CLINIC.monitor(CLINIC.data(60, seed), [OTHER_LABS])
        errors = monitor.errors(field.inputs, field.labels).values()
        for (true, estimate), estimator in zip(errors, monitor.estimators, strict=True):
            low, high = estimator.model.interval(estimate, 0)
            covered.append(low <= true <= high)
    assert np.mean(covered) >= 0.85


def test_the_interval_widens_with_every_source_of_doubt():
    large, small = (CLINIC.monitor(CLINIC.data(n, 1), [OTHER_LABS]).estimators[0].model for n in (1000, 60))

    def width(model, rise=0.0, **seen):
        low, high = model.interval(model.level + rise, 0, **seen)
        return high - low

    for wider in (width(small), width(large, sessions=30), width(large, 0.3), width(large, unfamiliar=1)):
        assert wider > width(large)
    assert large.interval(0.0, 0, unfamiliar=1)[1] > large.level


def test_a_reference_without_a_mistake_leaves_room_for_some():
    reference = CLINIC.data(60, seed=1)
    told = CLINIC.load(CLINIC.certified)(reference.inputs)
    flawless = replace(reference, labels={**reference.labels, "stage": told["stage"].argmax(axis=1)})
    model = CLINIC.monitor(flawless, [OTHER_LABS]).estimators[0].model
    assert model.level == 0
    assert model.interval(0, 0)[1] > 1 / 60


def test_a_subjects_sessions_count_as_one_in_the_interval():
    few = CLINIC.data(60, seed=1)
    repeated = replace(few[np.arange(600) % 60], session=np.arange(600))
    once, tenfold = (CLINIC.monitor(each, [OTHER_LABS]).estimators[2].model for each in (few, repeated))
    assert tenfold.level_error == pytest.approx(once.level_error, rel=0.2)


@pytest.mark.parametrize(
    ("strength", "complaint"),
    [(0.0, "is too weak to help"), (0.1, "looks undertrained"), (1.05, "goes wrong along with")],
)
def test_a_poor_verifier_is_named(strength, complaint):
    assert f"stage: Verifier poor {complaint}" in findings(ward_model("poor", strength))


def test_a_sound_verifier_draws_no_complaint_beside_a_weak_one():
    verifiers = [OTHER_LABS, ward_model("weak", 0.0)]
    assert "other-labs" not in findings(*verifiers)
    assert "raised the error by a tolerance or more" in findings(*verifiers)


def test_noise_that_grows_with_an_input_is_followed():
    def noisy(count, seed):
        data = CLINIC.data(count, seed)
        noise = np.random.default_rng(seed).normal(size=count) * np.exp((data.inputs["age"] - 55) / 30)
        return replace(data, labels={**data.labels, "dose": data.labels["dose"] + 0.3 * noise[:, None]})

    monitor, field = CLINIC.monitor(noisy(1500, seed=1), [OTHER_LABS]), noisy(10_000, seed=2)
    elderly = field[field.inputs["age"] > 70]
    before, after = (monitor.errors(each.inputs, each.labels)["dose"] for each in (field, elderly))
    true_rise, estimated_rise = np.subtract(after, before)
    assert true_rise > 0.2
    assert estimated_rise == pytest.approx(true_rise, rel=0.3)


def test_an_estimate_that_collapses_on_unfamiliar_inputs_allows_for_guessing():
    reference = CLINIC.data(400, seed=1)
    model = CLINIC.monitor(reference, [OTHER_LABS]).estimators[0].model
    shares = np.bincount(reference.labels["stage"]) / 400
    assert model.interval(0.0, 0, unfamiliar=1)[1] > 1 - shares @ shares
    assert model.interval(0.0, 0, unfamiliar=0)[1] < 1 - shares @ shares
    assert model.is_reliable(unfamiliar=0.05)
    assert not model.is_reliable(unfamiliar=0.5)


def test_faults_that_the_model_refuses_are_left_out():
    reference, believing = CLINIC.data(200, seed=1), CLINIC.load(CLINIC.certified)

    def choosy(inputs):
        if (np.abs(inputs["labs"][:, 5] - 10) > 6).any():
            raise RuntimeError("unknown category")
        return believing(inputs)

    findings = CLINIC.monitor(reference, [OTHER_LABS], certified=choosy).estimators[0].findings
    assert 100 < int(re.search(r"Of (\d+) simulated", " ".join(findings))[1]) < 200
