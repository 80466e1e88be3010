"""Each modality and each task, through the whole test and onto the page."""

from datetime import date

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

from nightround_models import build
from nightround_models.stressing import false_alarms, page, runs
from nightround_models.stressing.api import stress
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
