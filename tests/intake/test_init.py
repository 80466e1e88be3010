import json
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from nightround.cli import cli
from nightround_models import intake
from nightround_models.recipe import read_recipe

ONE_OUTPUT = "(float[N, 3] x) => (float[N, 3] z)"


@pytest.fixture(autouse=True)
def _in_the_office(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def init(*arguments, data="reference.npz"):
    return CliRunner().invoke(cli, ["init", "model.onnx", data, *arguments], catch_exceptions=False)


def prepared(*arguments, **options):
    report = json.loads(init("--json", *arguments, **options).output)
    assert report["problem"] is None
    return intake.prepare(read_recipe(report["recipe"]))


def write_csv(header, x, *more):
    rows = zip(*x.T, *more, strict=True)
    Path("data.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))


@pytest.mark.parametrize(
    ("operator", "labels", "kind", "activation"),
    [
        ("Softmax", lambda x: x.argmax(axis=1), "classification", "none"),
        ("Softmax", lambda x: x.argmax(axis=1) + 1, "classification", "none"),
        ("Softmax", lambda x: np.eye(3)[x.argmax(axis=1)], "classification", "none"),
        (
            "Identity",
            lambda x: np.array(["a", 'b "\\', "none"])[x.argmax(axis=1)],
            "classification",
            "softmax",
        ),
        ("Sigmoid", lambda x: x > 0, "multilabel", "none"),
        ("Identity", lambda x: x > 0, "multilabel", "sigmoid"),
        ("Identity", lambda x: x + 0.4, "regression", "none"),
    ],
)
def test_init_finds_the_task(office, x, operator, labels, kind, activation):
    office.graph(ONE_OUTPUT, f"z = {operator}(x)")
    office.data(x=x, y=labels(x))
    materials = prepared("--out", "elsewhere/first.toml")
    (output,) = materials.outputs
    assert (output.kind, materials.certified.spec.outputs["output"].activation) == (kind, activation)
    assert output.tolerance == (0.1 if kind == "regression" else 0.05)


def test_init_pairs_several_labels_with_unnamed_outputs(office, x):
    office.graph(
        "(float[N, 3] x) => (float[N, 6] a, float[N, 1] b, float[N, 3] c)",
        "a = Concat<axis = 1>(x, x) b = ReduceMean<axes = [1]>(x) c = Softmax(x)",
    )
    office.data(x=x, y_side=x.argmax(axis=1), y_speed=x[:, 0])
    sources = prepared().certified.spec.outputs
    assert {name: source.tensor for name, source in sources.items()} == {"side": "c", "speed": "b"}


def test_init_reads_the_roles_in_a_csv(softmax_office, x):
    write_csv("x,y,z,Outcome,Patient ID", x, x.argmax(axis=1), np.arange(120) // 2)
    materials = prepared(data="data.csv")
    assert materials.inputs[0].channel_names == ("x", "y", "z")
    assert len(set(materials.reference.subject)) == 30


def test_init_asks_for_what_it_cannot_tell(softmax_office, x):
    write_csv("c,b,a,notes,died", x[:, ::-1], ["fine"] * 120, x.argmax(axis=1))
    assert "Name it with --label" in init(data="data.csv").output
    assert "with --inputs for `init`" in init("--label", "died", data="data.csv").output
    assert not Path("recipe.toml").exists()
    assert prepared("--label", "died", "--inputs", "a,b,c", data="data.csv").columns.inputs == ("a", "b", "c")


def test_init_says_why_its_recipe_will_not_build(softmax_office):
    assert (
        "will not build yet. `train` and `reference` are the same" in init("--train", "reference.npz").output
    )


def test_init_never_overwrites(softmax_office):
    Path("recipe.toml").write_text("mine")
    result = init()
    assert (result.exit_code, Path("recipe.toml").read_text()) == (1, "mine")
    assert "already exists" in result.output


@pytest.mark.parametrize(("names", "positive"), [(["dead", "well"], "dead"), ([0, 1], "1")])
def test_init_takes_the_rarer_of_two_named_classes_for_the_finding(office, x, names, positive):
    office.graph("(float[N, 2] x) => (float[N, 2] z)", "z = Softmax(x)")
    office.data(x=(x := x[:, :2] + [0, 1]), y=np.array(names)[x.argmax(axis=1)])
    (output,) = prepared().outputs
    assert output.classes[output.positive] == positive


def test_init_points_out_columns_in_an_order_that_makes_the_model_useless(office, x):
    office.graph("(float[N, 3] x) => (float[N, 1] z)", "z = MatMul(x, w)", w=[[3.0], [0], [0]])
    write_csv("c,b,a,y", x[:, ::-1], 3 * x[:, 0])
    said = init(data="data.csv").output
    assert "'c', 'b', 'a': is this the model's order?" in said
    assert "no better than a constant" in said


def test_init_gives_values_of_different_names_an_output_and_a_tolerance_each(office, x):
    office.graph(ONE_OUTPUT, "z = Identity(x)")
    write_csv("a,b,c,speed,cadence,step", x, *(x + np.array([0.008, 4, 0.4])).T)
    outputs = prepared("--label", "speed,cadence,step", data="data.csv").outputs
    assert {out.name: out.tolerance for out in outputs} == {"speed": 0.002, "cadence": 1, "step": 0.1}
    notes = office.prepare(task="regression", reference="data.csv", label=["speed", "cadence", "step"]).notes
    assert any("errors run from 0.008 to 4" in note for note in notes)


@pytest.mark.parametrize("truth", ["y_true", "outcome"])
def test_init_reads_nannymls_layout_and_never_takes_a_prediction_for_the_truth(softmax_office, x, truth):
    y, guess = x.argmax(axis=1), (x + x[::-1]).argmax(axis=1)
    write_csv(f"a,b,c,timestamp,y_pred_proba_0,y_pred,{truth}", x, ["2020-01-01"] * 120, x[:, 0], guess, y)
    materials = prepared(data="data.csv")
    assert (materials.columns.inputs, materials.columns.labels) == (("a", "b", "c"), {"output": (truth,)})
    assert "# CHECK: the true outcome" in Path("recipe.toml").read_text()


def test_init_counts_a_label_once_whichever_way_its_accent_is_stored(office, x):
    office.graph("(float[N, 2] x) => (float[N, 2] z)", "z = Softmax(x)")
    labels = np.array(["aggravé", "stable"], object)[x[:, :2].argmax(axis=1)]
    labels[labels.tolist().index("aggravé")] = unicodedata.normalize("NFD", "aggravé")
    write_csv("a,b,y", x[:, :2], labels)
    assert len(prepared(data="data.csv").outputs[0].classes) == 2
