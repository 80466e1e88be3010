"""Certified models that are not one ONNX file, or that take text."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from nightround.errors import NightroundError
from nightround.scoring.admission import ReceivedSession
from nightround.scoring.example import made_up_record
from nightround.scoring.scorer import Scorer
from nightround_models import build, intake, replay
from nightround_models.recipe import read_recipe
from tests.support.bundles import CHANNELS, WEIGHTS, certified_output, in_fahrenheit, logistic_model, patients

USUAL = {"name": "closed", "task": "classification", "tolerance": 0.05}
NAMES = np.array(["low", "middle", "high"])


def prepare(reference, **keys):
    return intake.prepare(read_recipe(**{**USUAL, "reference": reference, "train_share": 0.01, **keys}))


@pytest.fixture
def verifier(tmp_path):
    (path := tmp_path / "verifier.onnx").write_bytes(
        logistic_model(WEIGHTS * 0.9, trusted_within=4).SerializeToString()
    )
    return path


def answered(x, **more):
    return {"x": x, "output": certified_output(x), **more}


def test_answers_alone_give_the_figures_that_the_model_gives(tmp_path, verifier):
    (x, y), field = patients(600), in_fahrenheit(patients(300, seed=1)[0])
    built = build(**USUAL, reference=answered(x, y=y), verifiers=[verifier], out=tmp_path / "bundle")
    assert any("`mismatch` cannot be raised" in note for note in built.notes)
    assert not (tmp_path / "bundle/certified.onnx").exists()
    assert not replay(built, answered(patients(300, seed=2)[0])).alarms
    result = replay(built, answered(field))
    assert "harm" in result.alarms
    assert result.estimated_error == pytest.approx(1 - patients(300, seed=1)[1].mean(), abs=0.15)
    with pytest.raises(NightroundError, match="has no array 'output'"):
        replay(built, {"x": field})

    scorer = Scorer(built.bundle)
    assert scorer.self_test()
    sent = [(x[0], certified_output(x[0])), made_up_record(built.bundle)]
    assert scorer.score_sessions([ReceivedSession(None, [record]) for record in sent]).verified.all()


@pytest.mark.parametrize(
    "answers",
    [
        lambda p: {"output": p},
        lambda p: {"y_pred_proba": p, "y_pred": p > 0.5, "timestamp": "2020-01-01", "id": range(len(p))},
        lambda p: {"y_pred_proba_1": p, "y_pred_proba_0": 1 - p},
        lambda p: {"output_0": 1 - p, "output_1": p},
    ],
)
def test_a_table_of_answers_needs_no_names_in_the_recipe(answers):
    x, y = patients(200)
    table = pd.DataFrame(x, columns=CHANNELS).assign(y_true=y, **answers(certified_output(x)[:, 1]))
    materials = prepare(table)
    reference = materials.reference
    assert materials.inputs[0].channel_names == tuple(CHANNELS)
    np.testing.assert_allclose(
        reference.answers["output"], certified_output(reference.inputs["x"]), atol=1e-6
    )


@pytest.mark.parametrize("names", [NAMES, np.arange(3), np.arange(1.0, 4)], ids=str)
def test_a_model_may_answer_with_a_class_alone(x, names):
    materials = prepare(
        {"x": x, "y": names[(x + 0.3 * x[::-1]).argmax(axis=1)], "output": names[x.argmax(axis=1)]}
    )
    (output,), reference = materials.outputs, materials.reference
    decided = np.array(output.classes)[output.task.decide(reference.answers["output"])]
    assert (decided.astype(names.dtype) == names[reference.inputs["x"].argmax(axis=1)]).all()


def test_the_inputs_are_whatever_the_application_records():
    rng = np.random.default_rng(0)
    poses, speed = rng.normal(size=(200, 30, 17, 2)), rng.normal(size=200)
    data = {"keypoints": poses, "lengths": rng.integers(20, 31, 200), "frame_rate": np.full(200, 15)}
    materials = prepare({**data, "y": speed, "output": speed + 0.1}, task="regression")
    assert {spec.name: spec.shape for spec in materials.inputs} == {
        "keypoints": (None, 17, 2),
        "frame_rate": (1,),
    }


def test_a_recipe_without_the_model_or_its_answers_says_what_to_add(x):
    with pytest.raises(NightroundError, match="Without `certified`, every data file must hold"):
        prepare({"x": x, "y": x.argmax(axis=1)})


def test_a_build_runs_the_model_over_the_clean_reference_once(tmp_path, verifier):
    (x, y), passes = patients(600), []

    def model(batch):
        passes.append(np.array_equal(batch, x))
        return certified_output(batch)

    build(**USUAL, certified=model, reference={"x": x, "y": y}, verifiers=[verifier], out=tmp_path / "bundle")
    assert sum(passes) == 1 < len(passes)


def test_a_function_stands_for_the_model(x):
    materials = prepare({"x": x, "y": x.argmax(axis=1)}, certified=lambda batch: batch, logits=True)
    np.testing.assert_allclose(materials.predict({"x": 2 * x})["output"], softmax(2 * x, axis=1), atol=1e-6)
    assert not materials.certified.onnx
    with pytest.raises(NightroundError, match="function given as `certified` fails on the reference: Zero"):
        prepare({"x": x, "y": x.argmax(axis=1)}, certified=lambda _: 1 / 0)


def test_the_mismatch_margin_allows_for_a_twin_and_still_sees_another_model(tmp_path, verifier):
    (tmp_path / "twin.onnx").write_bytes(logistic_model().SerializeToString())
    keys = {**USUAL, "certified": tmp_path / "twin.onnx", "verifiers": [verifier]}

    def deployed(x):
        return {"x": x, "output": certified_output(x)[:, 1].round(1)}

    (x, y), field = patients(600), patients(400, seed=1)[0]
    built = build(**keys, reference={**deployed(x), "y": y}, out=tmp_path / "bundle")
    assert not replay(built, deployed(field)).alarms
    assert "mismatch" in replay(built, {**deployed(field[::-1]), "x": field}).alarms
    with pytest.raises(NightroundError, match="not this model's answers"):
        prepare({"x": x, "y": y, "output": y}, certified=tmp_path / "twin.onnx")


@pytest.fixture
def wards():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(size=400).astype(np.float32), "ward": rng.choice(NAMES, 400)})
    table["y"] = (table.age + 2 * (table.ward == "high") + rng.normal(size=400) > 1).astype(int)
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["ward"]), remainder="passthrough"
    )
    return table, make_pipeline(encoder, LogisticRegression()).fit(table[["age", "ward"]], table.y)


def test_a_model_with_a_text_input_is_watched_on_the_device(tmp_path, wards):
    table, model = wards
    (path := tmp_path / "m.onnx").write_bytes(to_onnx(model, table[["age", "ward"]][:1]).SerializeToString())
    table[table.ward != "low"].to_csv(tmp_path / "reference.csv")
    built = build(
        **USUAL, certified=path, reference=tmp_path / "reference.csv", verifiers=[path], out=tmp_path / "b"
    )
    field = pd.DataFrame({"age": 0.5, "ward": ["high", "low", "unheard of"]})
    sent = [
        ({"age": np.array(age), "ward": np.array(ward)}, answer)
        for (age, ward), answer in zip(field.to_numpy(), model.predict_proba(field), strict=True)
    ]
    scored = Scorer(built.bundle).score_sessions(
        [ReceivedSession(None, [each]) for each in [*sent, made_up_record(built.bundle)]]
    )
    assert scored.verified.all()
    assert not scored.scores.mismatch.any()


def test_a_pipeline_of_scikit_learn_gets_its_data_frame(wards):
    table, model = wards
    materials = prepare(
        table, certified=model.predict_proba, train=table[:3].assign(age=9.0), train_share=None
    )
    np.testing.assert_allclose(materials.reference.answers["output"], model.predict_proba(table), atol=1e-6)


def test_answers_follow_the_labels_of_the_same_names_and_a_date_is_no_input(x):
    chance = 1 / (1 + np.exp(-x))
    table = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "seen": pd.date_range("2020", periods=len(x))})
    table = table.assign(AF=x[:, 0] > 0, VT=x[:, 1] > 0, output_VT=chance[:, 1], output_AF=chance[:, 0])
    materials = prepare(table, task="multilabel", label=["AF", "VT"])
    assert materials.columns.inputs == ("a", "b")
    np.testing.assert_array_equal(
        materials.reference.answers["output"] > 0.5, materials.reference.labels["output"]
    )
