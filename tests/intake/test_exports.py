"""Graphs in the shapes that scikit-learn, PyTorch and Keras export, checked against the source model."""

import numpy as np
import onnx
import pytest
from scipy.special import expit, softmax
from skl2onnx import to_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from nightround.errors import NightroundError

NAMES = np.array(["suspect", "normal", "pathological"])


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("classes", [NAMES, np.array([10, 2, 1])], ids=["names", "numbers"])
@pytest.mark.parametrize(
    "kind", [LogisticRegression, GaussianNB, lambda: RandomForestClassifier(3, random_state=0)]
)
def test_scikit_learn_classifiers_bring_their_class_names(office, x, kind, classes, zipmap):
    y = classes[x.argmax(axis=1)]
    model = kind().fit(x, y)
    office.model(to_onnx(model, x[:1], options={"zipmap": zipmap}))
    office.data(x=x, y=y)
    materials = office.prepare()
    assert materials.outputs[0].classes == tuple(map(str, model.classes_))
    assert (model.classes_[materials.reference.labels["output"]] == y).all()
    close(office.predict(materials), model.predict_proba(x))


def test_classes_may_be_listed_in_any_order_and_each_verifier_has_its_own(office, x):
    y = NAMES[x.argmax(axis=1)]
    model = LogisticRegression().fit(x, y)
    office.model(to_onnx(model, x[:1]))
    office.graph("(float[1, 3] input) => (float[1, 3] out)", "out = Identity(input)", "torch")
    office.data(x=x, y=y)
    entry = '{path = "torch.onnx", logits = true, classes = ["suspect", "normal", "pathological"]}'
    materials = office.prepare(
        f'verifiers = ["model.onnx", {entry}]', verifiers=None, classes=["Pathological", "Suspect", "Normal"]
    )
    assert (materials.reference.labels["output"] == (x.argmax(axis=1) + 1) % 3).all()
    close(office.predict(materials), model.predict_proba(x)[:, [1, 2, 0]])
    close(office.predict(materials, materials.verifiers[0]), model.predict_proba(x)[:, [1, 2, 0]])
    close(office.predict(materials, materials.verifiers[1]), softmax(x, axis=1)[:, [2, 0, 1]])


def test_the_threshold_refers_to_the_positive_class_even_if_the_model_has_it_first(office, x):
    y = np.where(x[:, 0] > 0.5, "dead", "survived")
    model = LogisticRegression().fit(x, y)
    office.model(to_onnx(model, x[:1]))
    office.data(x=x, y=y)
    with pytest.raises(NightroundError, match="Set `positive` to one of 'dead', 'survived'"):
        office.prepare(threshold=0.2, classes=["dead", "survived"])
    assert "Took 'survived' as the positive class" in office.prepare().notes[0]
    materials = office.prepare(threshold=0.2, positive="dead")
    (output,) = materials.outputs
    assert ((materials.reference.labels["output"] == output.positive) == (y == "dead")).all()
    called = output.task.decide(office.predict(materials)) == output.positive
    assert (called == (model.predict_proba(x)[:, 0] > 0.2)).all()


@pytest.mark.parametrize("positive", ["dead", "survived"])
@pytest.mark.parametrize("options", [{"zipmap": "columns"}, {"raw_scores": True}], ids=str)
def test_two_classes_in_an_output_each_or_as_raw_scores(office, x, options, positive):
    y = np.where(x[:, 0] > 0.5, "dead", "survived")
    model = LogisticRegression().fit(x, y)
    office.model(to_onnx(model, x[:1], options=options))
    office.model(to_onnx(model, x[:1]), "usual")
    office.data(x=x, y=y)
    materials = office.prepare(
        positive=positive, logits=options.get("raw_scores"), verifiers=["model.onnx", "usual.onnx"]
    )
    for each in (materials.certified, *materials.verifiers):
        close(office.predict(materials, each)[:, 1], model.predict_proba(x)[:, int(positive == "survived")])


def test_more_classes_in_an_output_each_are_refused(softmax_office, x):
    model = LogisticRegression().fit(x, x.argmax(axis=1))
    softmax_office.model(to_onnx(model, x[:1], options={"zipmap": "columns"}))
    with pytest.raises(NightroundError, match='"zipmap": False'):
        softmax_office.prepare()


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("classes", [2, 3])
def test_an_svc_without_probabilities_is_refused_and_the_fix_works(office, x, classes):
    y = x[:, :classes].argmax(axis=1)
    office.model(to_onnx(SVC().fit(x, y), x[:1]))
    office.data(x=x, y=y)
    for logits in (None, True):
        with pytest.raises(NightroundError, match=r"support vector machine.*CalibratedClassifierCV"):
            office.prepare(logits=logits)
    model = CalibratedClassifierCV(SVC(), ensemble=False).fit(x, y)
    office.model(to_onnx(model, x[:1]))
    close(office.predict(office.prepare()), model.predict_proba(x))


def test_a_pipeline_with_an_input_for_each_column_reads_a_csv_by_name(office, x):
    table = np.column_stack([x[:, 0], np.arange(len(x)) % 4])
    office.graph(
        "(float[N, 1] Temp___C_, int64[N, 1] beds) => (float[N, 1] variable)",
        "count = Cast<to = 1>(beds) twice = Add(Temp___C_, Temp___C_) variable = Add(twice, count)",
    )
    rows = [f"{beds:.0f},{2 * temp + beds},{temp}" for temp, beds in table]
    (office.folder / "reference.csv").write_text("\n".join(["Beds,y,Temp (°C)", *rows]), "utf-8")
    materials = office.prepare(task="regression", reference="reference.csv")
    assert [spec.dtype for spec in materials.inputs] == ["float32", "int64"]
    close(office.predict(materials), materials.reference.labels["output"])


def test_a_float64_regression_of_two_targets(office, x):
    x = x.astype(float)
    model = LinearRegression().fit(x, x[:, :2])
    office.model(to_onnx(model, x[:1]))
    office.data(x=x, y=x[:, :2])
    materials = office.prepare(task="regression")
    assert materials.inputs[0].dtype == "float64"
    close(office.predict(materials), x[:, :2])


@pytest.mark.parametrize(
    "model", [MultiOutputClassifier(LogisticRegression()), RandomForestClassifier(3, random_state=0)]
)
def test_scikit_learn_multilabel(office, x, model):
    y = (x > 0).astype(int)
    office.model(to_onnx(model.fit(x, y), x[:1], options={"zipmap": False}))
    office.data(x=x, y=y)
    close(office.predict(office.prepare(task="multilabel")), np.array(model.predict_proba(x))[:, :, 1].T)


@pytest.mark.parametrize(
    ("signature", "body", "singly"),
    [
        ("(float[N, 3] x) => (float[N, 3] z)", "z = Identity(x)", False),
        ("(float[1, 3] x) => (float[1, 3] z)", "z = Identity(x)", True),
        ("(float[3] x) => (float[3] z)", "z = Identity(x)", True),
        ("(float[N, 1, 3] x) => (float[N, 3] z)", "z = Flatten(x)", False),
        ("(float16[N, 3] x) => (float[N, 3] z)", "z = Cast<to = 1>(x)", False),
        ("(float[N, 3] x) => (float[N, 3] z)", "z = LogSoftmax(x)", False),
        ("(float[N, 3] x) => (float[N, 3] z)", "s = Constant<value_ints = [1, 3]>() z = Reshape(x, s)", True),
        ("(float[N, 3] x) => (float[N, 3] z)", "z = ReduceMean<axes = [0]>(x)", True),
    ],
)
def test_logits_with_any_kind_of_batch(office, x, signature, body, singly):
    x = x.astype(np.float16)
    office.graph(signature, body)
    office.data(x=x, y=x.argmax(axis=1))
    materials = office.prepare(logits=True)
    assert materials.certified.spec.one_at_a_time == singly
    close(office.predict(materials), softmax(x.astype(float), axis=1))


@pytest.mark.parametrize("last", ["Identity", "Sigmoid"])
def test_one_column_is_the_second_of_two_classes(office, x, last):
    office.graph(
        "(float[N, 3] x) => (float[N] z)", f"m = ReduceMean<axes = [1], keepdims = 0>(x) z = {last}(m)"
    )
    office.data(x=x, y=x.mean(axis=1) > 0)
    materials = office.prepare(logits=last == "Identity")
    close(office.predict(materials)[:, 1], expit(x.mean(axis=1)))
    assert (materials.reference.labels["output"] == (x.mean(axis=1) > 0)).all()


def test_one_tensor_may_hold_several_outputs(office, x):
    office.graph("(float[N, 3] x) => (float[N, 3] z)", "z = Identity(x)")
    office.data(x=x, y_size=x[:, 0], side=x[:, 2] > x[:, 1])
    materials = office.prepare(
        '[outputs.size]\ntask = "regression"\ntensor_columns = 0\n'
        "[outputs.side]\nlogits = true\ntensor_columns = [1, 2]"
    )
    close(office.predict(materials, output="size"), x[:, :1])
    close(office.predict(materials, materials.verifiers[0], "side"), softmax(x[:, 1:], axis=1))


@pytest.mark.parametrize("shape", ["T, 17, 3", "1, T, 17, 3", "N, T, 17, 3"])
def test_poses_of_varying_length_with_missing_keypoints_and_a_second_input(office, shape):
    rng = np.random.default_rng(0)
    poses, lengths, age = rng.normal(size=(40, 20, 17, 3)), rng.integers(1, 19, 40), rng.normal(size=40)
    poses[:, :, 5] = np.nan
    office.graph(
        f"(float[{shape}] pose, float[N, 1] age) => (float[N, 1] speed)",
        "gap = IsNaN(pose) seen = Where(gap, zero, pose) "
        "mean = ReduceMean<axes = [-3, -2, -1], keepdims = 0>(seen) "
        "column = Reshape(mean, tall) speed = Add(column, age)",
        zero=0.0,
        tall=[-1, 1],
    )
    office.data(pose=poses, age=age, lengths=lengths, y=age)
    materials = office.prepare(task="regression")
    assert [(spec.shape, spec.channel_axis) for spec in materials.inputs] == [((None, 17, 3), 1), ((1,), 0)]
    means = [np.nan_to_num(pose[:length]).mean() for pose, length in zip(poses, lengths, strict=True)]
    close(office.predict(materials)[:, 0], means + age)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((28, 28), None),
        ((1, 28, 28), None),
        ((16, 16, 3), 2),
        ((3, 16, 16), 0),
        ((1, 100), None),
        ((100, 6), 1),
    ],
)
def test_the_channel_axis_follows_the_shape_and_a_verifier_may_take_the_record_flat(office, shape, axis):
    x = np.random.default_rng(0).integers(0, 256, (20, *shape), np.uint8)
    body = "f = Flatten(x) c = Cast<to = 1>(f) z = ReduceMean<axes = [1]>(c)"
    office.graph(f"(uint8[N, {str(shape)[1:-1]}] x) => (float[N, 1] z)", body)
    office.graph(f"(float[N, {x[0].size}] x) => (float[N, 1] z)", body, "flat")
    office.data(x=x.astype(float), y=np.zeros(20))
    materials = office.prepare(task="regression", verifiers=["flat.onnx"])
    assert (materials.inputs[0].channel_axis, materials.reference.inputs["x"].dtype) == (axis, np.uint8)
    close(office.predict(materials, materials.verifiers[0]), office.predict(materials))


@pytest.mark.parametrize(
    ("signature", "body", "keys", "message"),
    [
        ("(float[N, 3] x) => (float[N, 3] z)", "z = Identity(x)", {}, "set `logits = true` at the top"),
        ("(float[N, 3] x) => (float[N, 3] z)", "z = Softmax(x)", {"logits": True}, "Remove `logits`"),
        ("(float[N, 3] x) => (float[N, 3] z)", "z = Sigmoid(x)", {}, 'task = "multilabel"'),
        ("(float[N, 4] x) => (float[N, 4] z)", "z = Softmax(x)", {}, r"shape \[3\], but .* takes \[4\]"),
        ("(float[8, 3] x) => (float[8, 3] z)", "z = Softmax(x)", {}, "fixed batch of 8"),
        ("(float[N, 3] x) => (int64[N, 1] z)", "z = ArgMax<axis = 1>(x)", {}, "with no probabilities"),
        ("(string[N, 3] x) => (float[N, 3] z)", "z = Cast<to = 1>(x)", {}, "120 different texts"),
        ("(int64[N, 3] x) => (float[N, 3] z)", "z = Cast<to = 1>(x)", {}, "record 1: .* fractional"),
        ("(float[N, 3] x) => (float[N, 3] z)", "z = RandomNormalLike(x)", {}, "different answers"),
        ("(float[N, 3] x) => (float[N, 3] z)", "r = Sqrt(x) z = Softmax(r)", {}, "is NaN"),
        ("(float[N, 3] x) => (float[N, 3] z)", "z = Unheard(x)", {}, "cannot load .*Unheard"),
        ("(float[N, 3] x) => (float[N, 3] z)", "n = Neg(x) z = Softmax(n)", {}, "worse than chance"),
        ("(float[N, 3] x) => (float[N, 3] z)", "z = Softmax(x)", {"classes": [1, 2, 0]}, "worse than chance"),
        ("(float[N, 3] x) => (float[N, 3] z)", "z = Softmax(x)", {"classes": ["a", "b"]}, "2 names"),
        ("(float[N, 3] x) => (float[N, 3] z)", "z = Softmax(x)", {"tensor": "p"}, "one of: 'z'"),
        ("(float[N, 3] x) => (float[N, 3] z)", "z = Softmax(x)", {"channels": ["a", "b"]}, "has 3 channels"),
        ("(float[N, 3] x) => (float[N, 3] z)", "z = Softmax(x)", {"length_axis": 0}, "fixed at 3"),
        ("(float[N, 3] x) => (float[N, 3] z)", "z = Softmax(x)", {"threshold": 0.3}, "needs two classes"),
        ("(float[N, 3] x) => (float[N, 3] z)", "z = Softmax(x)", {"task": "regression"}, "Check `task`"),
        (
            "(float[N, 3] x) => (float[N, 3] a, float[N, 3] b)",
            "a = Softmax(x) b = Softmax(a)",
            {},
            "Set `tensor`",
        ),
    ],
)
def test_an_unfit_model_is_refused_with_its_cause(softmax_office, signature, body, keys, message):
    softmax_office.graph(signature, body)
    with pytest.raises(NightroundError, match=message):
        softmax_office.prepare(**keys)


@pytest.mark.parametrize(
    ("signature", "body", "message"),
    [
        (
            "(float[N, 3] x) => (float[N, 3] z)",
            "z = Identity(x)",
            r"logits = true` in its entry.*other\.onnx",
        ),
        ("(float[N, 4] x) => (float[N, 4] z)", "z = Softmax(x)", r"other\.onnx takes 'x' in the shape"),
        ("(float[N, 3] x) => (float[N, 6] z)", "c = Concat<axis = 1>(x, x) z = Softmax(c)", "has 6 columns"),
    ],
)
def test_an_unfit_verifier_is_refused_by_name(softmax_office, signature, body, message):
    softmax_office.graph(signature, body, "other")
    with pytest.raises(NightroundError, match=message):
        softmax_office.prepare(verifiers=["other.onnx"])


@pytest.mark.parametrize("in_a_branch", [False, True])
def test_external_weights_are_packed_into_the_model(softmax_office, x, in_a_branch):
    branch = "() => (float[N, 3] out) {out = MatMul(x, w)}"
    choice = (
        f"z = If(yes) <then_branch = a {branch}, else_branch = b () => (float[N, 3] same) {{same = Neg(x)}}>"
    )
    body = f"{choice if in_a_branch else 'z = MatMul(x, w)'} p = Softmax(z)"
    model = softmax_office.graph("(float[N, 3] x) => (float[N, 3] p)", body, yes=True)
    graph = model.graph.node[0].attribute[0].g if in_a_branch else model.graph
    graph.initializer.append(onnx.numpy_helper.from_array(2 * np.eye(3, dtype=np.float32), "w"))
    folder = softmax_office.folder
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    assert (folder / "weights").stat().st_size >= 36
    materials = softmax_office.prepare()
    (folder / "weights").unlink()
    close(softmax_office.predict(materials), softmax(2 * x, axis=1))
    with pytest.raises(NightroundError, match="keeps its weights in 'weights', which is missing"):
        softmax_office.prepare()


def test_a_file_format_that_is_too_new_is_not_blamed_on_the_opset(softmax_office):
    model = onnx.load(softmax_office.folder / "model.onnx")
    model.ir_version = 99
    softmax_office.model(model)
    with pytest.raises(NightroundError, match=r"whatever its opset.* `ir_version = \d+`"):
        softmax_office.prepare()


@pytest.mark.parametrize("reduce_range", [False, True])
def test_a_dynamically_quantised_model_answers_each_record_alone(softmax_office, x, reduce_range):
    from onnxruntime.quantization import quantize_dynamic

    softmax_office.graph("(float[N, 3] x) => (float[N, 3] p)", "z = MatMul(x, w) p = Softmax(z)", w=np.eye(3))
    path = softmax_office.folder / "model.onnx"
    quantize_dynamic(path, path, reduce_range=reduce_range)
    x[100] *= 100
    softmax_office.data(x=x, y=x.argmax(axis=1))
    materials = softmax_office.prepare()
    np.testing.assert_allclose(materials.reference.answers["output"], softmax(x, axis=1), atol=0.02)
    assert any("reduce_range=True" in note for note in materials.notes) != reduce_range


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 a PyTorch checkpoint"])
def test_another_kind_of_file_is_not_a_model(softmax_office, content):
    (softmax_office.folder / "model.onnx").write_bytes(content)
    with pytest.raises(NightroundError, match="not an ONNX model"):
        softmax_office.prepare()
