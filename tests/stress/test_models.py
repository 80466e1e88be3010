"""Each modality and each task, through the whole test and onto the page."""

from datetime import date

import numpy as np
import onnx.parser
import pandas as pd
import pytest
from onnx import numpy_helper

from nightround_models import NightroundError, build, stress
from nightround_models.stressing import false_alarms, page, runs
from tests.support import bundles, walks


@pytest.fixture(autouse=True)
def short_streams(monkeypatch):
    monkeypatch.setattr(runs, "HORIZON", 110)
    monkeypatch.setattr(false_alarms, "CLINICS", 1)


def stress_built(recipe_file, **options):
    stressed = stress(build(recipe_file, recipe_file.parent / "bundle"), **{"inputs": 1, **options})
    assert page.render(stressed, date(2030, 1, 1)).count("<tbody>") == 1 + len(stressed.shifts)
    return stressed


def kinds(stressed):
    return {shift.kind.title for shift in stressed.shifts}


def linear_recipe(folder, x, weights, task, activation="Identity"):
    """A linear model of the flattened input, and labels that it nearly gets right."""
    shape, width = ", ".join(map(str, x.shape[1:])), weights.shape[1]
    flat = x.reshape(len(x), -1)
    score = flat @ weights - (flat @ weights).mean(axis=0)
    for name, gain in (("certified", 1), ("verifier", 0.9)):
        model = onnx.parser.parse_model(
            f'<ir_version: 8, opset_import: ["" : 17]> linear (float[N, {shape}] x) => (float[N, {width}] y)'
            f"{{flat = Flatten(x) score = Gemm(flat, weights, bias) y = {activation}(score)}}"
        )
        for key, value in (("weights", weights), ("bias", -(flat @ weights).mean(axis=0))):
            model.graph.initializer.append(numpy_helper.from_array(np.float32(gain * value), key))
        onnx.save(model, folder / f"{name}.onnx")
    y = score + np.random.default_rng(1).normal(0, 0.3 * score.std(), score.shape)
    np.savez(folder / "reference.npz", x=np.float32(x), y=y if task == "regression" else y > 0)
    return recipe_for(folder, task)


def recipe_for(folder, task):
    (folder / "recipe.toml").write_text(
        f'name = "linear"\ntask = "{task}"\ncertified = "certified.onnx"\nreference = "reference.npz"\n'
        'verifiers = ["verifier.onnx"]\ntolerance = 0.1\n'
    )
    return folder / "recipe.toml"


def test_poses_with_two_outputs(tmp_path):
    stressed = stress_built(walks.write_recipe(tmp_path, reference=60))
    assert kinds(stressed) >= {
        "Dropped frames",
        "Frame rate",
        "Occlusion",
        "Camera tilt",
        "Left and right swapped",
    }
    by_name = {shift.name: shift for shift in stressed.shifts}
    # The model takes speed from the step between frames, and a limp's side from which leg swings less.
    halved, swapped = by_name["Frame rate (times 0.5)"], by_name["Left and right swapped (in 100% of frames)"]
    assert halved.figures[0].true == pytest.approx(walks.walks(60, seed=1).speed.mean(), rel=0.15)
    assert [(each.measure, each.rise > 1) for each in swapped.figures] == [(1, True), (0, False)]


def test_signals_with_several_labels(tmp_path):
    rng = np.random.default_rng(0)
    weights = np.zeros((3, 80, 2))
    weights[2] = rng.normal(size=(80, 2)) / 20
    x = rng.normal(size=(100, 3, 80)).cumsum(axis=2)
    stressed = stress_built(linear_recipe(tmp_path, x, weights.reshape(-1, 2), "multilabel", "Sigmoid"))
    assert stressed.plan.targets == ["sensor 2"]
    assert kinds(stressed) >= {"Sampling rate", "Interference", "Reversed polarity", "Class balance"}
    assert next(shift for shift in stressed.shifts if shift.kind.title == "Reversed polarity").harmful


def test_images_with_a_regression(tmp_path):
    x = np.random.default_rng(0).uniform(0, 200, (60, 1, 1)) + np.random.default_rng(1).uniform(
        0, 55, (60, 16, 16)
    )
    stressed = stress_built(linear_recipe(tmp_path, x, np.full((256, 1), 1e-4), "regression"))
    harmful = {shift.name: shift.harmful for shift in stressed.shifts}
    assert harmful["Exposure (+30%)"]
    assert not harmful["Wrong orientation (mirrored)"]


def test_codes_get_faults_of_their_own(tmp_path):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=100), rng.integers(1, 3, 100)])
    stressed = stress_built(linear_recipe(tmp_path, x, np.array([[1.0], [2.0]]), "regression"))
    assert {shift.kind.title for shift in stressed.shifts if shift.culprit == 1} == {
        "Stuck input",
        "Reversed coding",
        "Missing input",
        "Another patient's value",
    }


def test_other_data_are_sampled_and_named(tmp_path):
    x, y = bundles.patients(300, seed=7)
    np.savez(tmp_path / "trial.npz", x=bundles.in_fahrenheit(x), y=y, session=np.arange(300) // 2)
    stressed = stress_built(bundles.write_recipe(tmp_path), data=tmp_path / "trial.npz", sessions=100)
    source = stressed.data
    assert (source.file, source.is_reference) == ("trial.npz", False)
    assert (source.sessions, source.sessions_in_file) == (100, 150)
    report = page.render(stressed, date(2030, 1, 1))
    assert "also set the alarms" not in report
    assert "Even with no change" in report


def test_several_inputs_of_different_forms(tmp_path):
    rng = np.random.default_rng(0)
    age, weight, trace = rng.normal(size=(80, 1)), rng.normal(size=(80, 1)), rng.normal(size=(80, 70, 2))
    for name in ("certified", "verifier"):
        model = onnx.parser.parse_model(
            '<ir_version: 8, opset_import: ["" : 17]> '
            "sum (float[N, 1] age, float[N, 1] weight, float[N, 70, 2] trace) => (float[N, 1] y) {"
            "flat = Flatten(trace) level = ReduceMean<axes = [1]>(flat) gap = Sub(age, weight) "
            "y = Add(gap, level)}"
        )
        onnx.save(model, tmp_path / f"{name}.onnx")
    y = (age - weight).ravel() + rng.normal(0, 0.2, 80)
    np.savez(tmp_path / "reference.npz", age=age, weight=weight, trace=trace, y=y)
    stressed = stress_built(recipe_for(tmp_path, "regression"), inputs=3)
    assert stressed.plan.modalities == {"age": "table", "weight": "table", "trace": "signal"}
    swapped = next(shift for shift in stressed.shifts if shift.kind.title == "Swapped inputs")
    expected = np.abs((weight - age).ravel() + trace.mean(axis=(1, 2)) - y).mean()
    assert swapped.figures[0].true == pytest.approx(expected, rel=1e-4)


def graph(folder, signature, body, **constants):
    for name in ("certified", "verifier"):
        model = onnx.parser.parse_model(
            f'<ir_version: 8, opset_import: ["" : 17]> model {signature} {{{body}}}'
        )
        model.graph.initializer.extend(
            numpy_helper.from_array(value, key) for key, value in constants.items()
        )
        onnx.save(model, folder / f"{name}.onnx")


def by_name(stressed):
    return {shift.name: shift for shift in stressed.shifts}


def test_the_masks_of_a_volume_move_with_it(tmp_path):
    rng = np.random.default_rng(0)
    offsets = np.mgrid[:8, :12, :12] - rng.normal([3, 4, 4], 0.5, (63, 3))[..., None, None, None]
    y = np.linalg.norm(offsets, axis=1) < rng.uniform(2.5, 3.5, (63, 1, 1, 1))
    np.savez(tmp_path / "reference.npz", x=np.float32(rng.normal(y, 0.17)[:, np.newaxis]), y=y)
    graph(
        tmp_path,
        "(float[N, 1, 8, 12, 12] x) => (float[N, 1, 8, 12, 12] mask)",
        "gap = Sub(x, half) steep = Div(gap, soft) mask = Sigmoid(steep)",
        half=np.float32(0.5),
        soft=np.float32(0.05),
    )
    stressed = stress_built(recipe_for(tmp_path, "segmentation"))
    shifts = by_name(stressed)
    assert stressed.plan.modalities == {"x": "volume"}
    # The model looks at each voxel alone, so it finds a moved structure as well as before.
    for name in ("Wrong orientation (mirrored)", "Slice order (reversed)"):
        assert shifts[name].worst.true == pytest.approx(stressed.unchanged.worst.true)
    assert shifts["Thick slices (times 4)"].harmful
    assert any("high mask area" in name for name in shifts)


def test_a_video_at_another_frame_rate_or_size_is_found_though_no_verifier_can_know(tmp_path):
    made, rng = walks.walks(70), np.random.default_rng(0)
    clips = np.array([walks.video(pose, rng)[:, ::2] for pose in made.poses])
    # The slope of the figure's centre over the first 24 frames.
    graph(
        tmp_path,
        "(uint8[N, 30, 12, 48] x) => (float[N, 1] speed)",
        "grey = Cast<to = 1>(x) above = Sub(grey, room) figure = Relu(above) "
        "across = ReduceMean<axes = [2], keepdims = 0>(figure) "
        "mass = ReduceMean<axes = [2], keepdims = 0>(across) "
        "moment = MatMul(across, places) centre = Div(moment, mass) speed = MatMul(centre, slope)",
        room=np.float32(110),
        places=np.linspace(-2.2, 2.2, 48, dtype=np.float32) / 48,
        slope=np.float32(np.pad(np.linalg.pinv(np.vander(np.arange(24) / 15, 2))[0], (0, 6))[:, np.newaxis]),
    )
    np.savez(tmp_path / "reference.npz", x=clips, y=made.speed)
    recipe = recipe_for(tmp_path, "regression")
    recipe.write_text(recipe.read_text().replace("0.1", '0.05\nmodality = "video"'))
    stressed = stress_built(recipe)
    for name in ("Frame rate (times 0.83)", "Size of the subject (85%)"):
        assert by_name(stressed)[name] in stressed.beyond_verifiers
        assert "novelty" in by_name(stressed)[name].alarms


def test_form_treats_the_input_as_another_modality(tmp_path):
    x = np.random.default_rng(0).normal(size=(50, 10))
    recipe = linear_recipe(tmp_path, x, np.full((10, 1), 0.1), "regression")
    assert "Sampling rate" in kinds(stress_built(recipe, form="signal"))
    with pytest.raises(NightroundError, match="cannot have the modality 'pose'"):
        stress(recipe, tmp_path / "bundle", form="pose")


def test_a_fault_that_the_model_refuses_is_harmful_as_far_as_it_is_refused(tmp_path):
    rng = np.random.default_rng(0)
    dose = rng.uniform(0, 10, (200, 1))
    np.savez(tmp_path / "reference.npz", x=np.float32(dose), y=dose.round() + rng.normal(0, 0.1, dose.shape))
    graph(
        tmp_path,
        "(float[N, 1] x) => (float[N, 1] y)",
        "whole = Round(x) row = Cast<to = 7>(whole) y = Gather(effects, row)",
        effects=np.arange(11, dtype=np.float32),
    )
    shift = by_name(stress_built(recipe_for(tmp_path, "regression")))["Gain (column 0: times 1.6)"]
    answered = (1.6 * dose).round() <= 10
    assert shift.refused == pytest.approx(1 - answered.mean())
    assert shift.worst.true == pytest.approx(((1.6 * dose).round() - dose.round())[answered].mean(), abs=0.03)
    assert shift.harmful
    assert "coverage" in shift.alarms


def test_a_closed_model_is_stressed_through_a_stand_in_and_the_report_says_so(tmp_path):
    x, y = bundles.patients(400, seed=1)
    keys = {"name": "ward", "task": "classification", "tolerance": 0.05}
    keys["verifiers"] = [bundles.write_recipe(tmp_path).with_name("verifier-1.onnx")]
    data = {"x": x, "y": y, "output": bundles.certified_output(x)}
    closed = stress(build(reference=data, out=tmp_path / "closed", **keys), inputs=1)
    called = stress(
        build(reference=data, certified=bundles.certified_output, out=tmp_path / "called", **keys), inputs=1
    )
    assert (closed.stand_in, called.stand_in) == (True, False)
    assert ["stand-in" in each.as_text() for each in (closed, called)] == [True, False]
    assert "was not at hand" in page.render(closed, date(2030, 1, 1))

    errors = (
        pd.merge(closed.to_frame(), called.to_frame(), on=["kind", "label"])
        .filter(like="true_error")
        .dropna()
    )
    assert len(errors) > 20
    assert np.abs(errors.true_error_x - errors.true_error_y).mean() < 0.02
