import subprocess
import sys

import numpy as np
import pytest

from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import Columns, OutputSpec
from nightround.errors import NightroundError
from nightround_models import intake

INPUTS = [InputSpec(name="x", shape=(2,))]
OUTPUTS = [OutputSpec(name="output", kind="classification", width=2, classes=("0", "1"), tolerance=0.05)]
COLUMNS = Columns(inputs=("temp", "smoker"), groups=("F", "M"))
X = np.array([[36.5, 1], [np.nan, 0], [38, 0]], np.float32)


def read(path, columns=COLUMNS, labelled=True, inputs=INPUTS):
    return intake.DataReader(inputs, OUTPUTS, columns).read(path, labelled)


def assert_is_the_sample(data):
    np.testing.assert_array_equal(data.inputs["x"], X, strict=True)
    assert data.labels["output"].tolist() == [1, 0, 0]
    assert data.session.tolist() == [0, 1, 0]
    assert data.group.tolist() == ["F", "", "F"]


@pytest.mark.parametrize(
    "text",
    [
        "temp,smoker,y,session,group\n36.5,1,1,b,F\n,0,0,a,\n38,0,0,b,F\n",
        ",temp,smoker,y,session,group\n0,36.5,True,1.0,7,F\n1,NaN,False,0.0,3,NaN\n2,38,False,0.0,7,F\n",
        "\ufeffExport;;\r\n\r\nGroup;Session;Y;Temp;Smoker\r\n"
        "f;b;Yes;36,5;1\r\nNA;a;no;NA;0\r\nF ;b;No;38;0\r\n;;\r\n",
        "temp,smoker,y,subject,session,group\n36.5,1,1,P2,1,F\n,0,0,P1,1,\n38,0,0,P2,1,F\n",
        "temp,smoker,y,session,group\n36.5,1,1,b,F\n,0,0,a,\n38,0,0,B,F\n",
        "# temp,smoker,y,session,group\n3.65e+01,1,1.000e+00,b,F\nnan,0,0.000e+00,a,\n38,0,0.000e+00,b,F\n",
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "data.csv").write_text(text, newline="")
    assert_is_the_sample(read(tmp_path / "data.csv"))


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": X, "y": [1, 0, 0], "session": [9, 4, 9]},
        {"X": np.asfortranarray(X, ">f8"), "Y": [[1.0], [0.0], [0.0]], "session": [b"b", b"a", b"b"]},
        {"x": X[:, np.newaxis], "y": [True, False, False], "session": [2.0, 1.0, 2.0]},
        {"temp": X[:, 0], "smoker": X[:, 1] > 0, "y": [[0, 1], [1, 0], [1, 0]], "session": ["b", "a", "b"]},
    ],
)
def test_an_npz_reads_the_same_however_it_was_saved(office, arrays):
    assert_is_the_sample(read(office.data(**arrays, group=["f", "", "F"])))


def test_labels_are_required_ignored_or_taken_if_there(office):
    bare, labelled = office.data("bare", x=X), office.data(x=X, y=[1, 0, 0])
    assert read(bare, labelled=None).labels == read(labelled, labelled=False).labels == {}
    assert read(labelled, labelled=None).labels["output"].tolist() == [1, 0, 0]
    with pytest.raises(NightroundError, match="no array 'y' with the true outcomes"):
        read(bare)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X, "y": [1, 0]}, "'y' has 2 rows and 'x' has 3"),
        ({"x": X, "y": [1, 0, np.nan]}, r"y\[2\]: nan is not a label"),
        ({"x": X, "y": [1, 2, 1]}, r"y\[1\]: 2 is not one of the classes"),
        ({"x": X, "y": [[1, 1], [0, 1], [1, 0]]}, "does not mark one class"),
        ({"x": X, "y": [1, 0, 0], "session": [1, np.nan, 2]}, r"session\[1\]"),
        ({"x": X.astype(object)}, "Python objects"),
        ({"x": X.astype(str)}, "not numbers"),
        ({"x": np.rec.fromarrays(X.T)}, "record array"),
        ({"x": X[:0]}, "is empty"),
        ({"arr_0": X}, "needs an array 'x', and has: 'arr_0'"),
        ({"x": X.T}, r"shape \[3\], but the model's input 'x' takes \[2\]"),
    ],
)
def test_a_faulty_npz_is_refused_with_its_cause(office, arrays, message):
    with pytest.raises(NightroundError, match=message):
        read(office.data(**arrays))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("temp,smoker,y\n36,1,1\n37,0,\n", "line 3, column 'y': '' is not a label"),
        ("temp,smoker,y\n36,1,1\nhigh,0,0\n", "line 3, column 'temp': 'high' is not a number"),
        ("temp,smoker,y,session\n36,1,1,2.02503E+11\n", "line 2, column 'session': .* rounded"),
        ("temp,y\n36,1\n", "no column 'smoker'"),
        ("temp,smoker,y\n", "no rows"),
        ("id,temp,smoker,y\na,36,1,1\nb,37,0,0\nTotal,73,1,1\n", "line 4, .* marks a summary"),
    ],
)
def test_a_faulty_csv_is_refused_with_its_line(tmp_path, text, message):
    (tmp_path / "data.csv").write_text(text)
    with pytest.raises(NightroundError, match=message):
        read(tmp_path / "data.csv")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_npz_is_never_misread_and_never_crashes(tmp_path, save):
    save(path := tmp_path / "data.npz", x=X, y=[1, 0, 0])
    whole, refused = path.read_bytes(), 0
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            np.testing.assert_array_equal(read(path).inputs["x"], X)
        except NightroundError:
            refused += 1
    assert refused > len(whole) / 2


def test_channels_last_for_a_channels_first_model_says_to_transpose(office):
    with pytest.raises(NightroundError, match=r"np\.transpose"):
        read(office.data(x=np.zeros((2, 8, 8, 3))), inputs=[InputSpec(name="x", shape=(3, 8, 8))])


def test_padding_is_cut_off_even_if_it_is_nan_and_the_model_takes_integers(office):
    specs = [InputSpec(name="x", dtype="int16", shape=(1, None))]
    data = read(office.data(x=[[1, 2, 3], [4, np.nan, np.nan]], lengths=[3, 1]), labelled=False, inputs=specs)
    assert [record.tolist() for record in data.inputs["x"]] == [[[1, 2, 3]], [[4]]]
    for lengths in ([3, 0], [3, 4], [3, 1.5]):
        with pytest.raises(NightroundError, match=r"lengths\[1\]: \S+ is not a length"):
            read(office.data(x=np.ones((2, 3)), lengths=lengths), labelled=False, inputs=specs)


def test_a_plain_file_needs_no_model(office):
    data = intake.read_plain(office.data(x=np.ones((2, 9, 4)), lengths=[4, 2], y=["a", "b"], site=[1, 2]))
    assert [record.shape for record in data.inputs["x"]] == [(4, 4), (2, 4)]
    assert (data.labels["y"].tolist(), data.site.tolist()) == (["a", "b"], ["1", "2"])


def test_reading_imports_no_office_library(office):
    code = (
        "import sys; from nightround_models import intake; intake.read_plain(sys.argv[1]);"
        "print({'onnx', 'scipy', 'sklearn', 'nightround_models.recipe'} & set(sys.modules))"
    )
    path = office.data(x=X, y=[1, 0, 0])
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True) == "set()\n"


def test_a_subject_in_both_files_is_refused_however_it_is_spelt(softmax_office, x):
    softmax_office.data(x=x, y=x.argmax(axis=1), subject=np.arange(120))
    softmax_office.data("train", x=x + 1, y=x.argmax(axis=1), subject=[f"{n:04}" for n in range(119, 239)])
    with pytest.raises(
        NightroundError, match=r"1 of the subjects .* both train .* reference .*: 119\. .*Split"
    ):
        softmax_office.prepare(train="train.npz")


def test_copied_records_are_refused_but_coarse_ones_may_repeat(softmax_office, x):
    softmax_office.data("train", x=x[:30], y=x[:30].argmax(axis=1))
    with pytest.raises(NightroundError, match="30 of the 120 reference records are in both"):
        softmax_office.prepare(train="train.npz")
    for name, part in (("train", x[:60]), ("reference", x[60:])):
        softmax_office.data(name, x=part.round(), y=part.argmax(axis=1), session=np.arange(60))
    assert len(softmax_office.prepare(train="train.npz").train) == 60


def test_a_share_of_the_subjects_can_be_set_aside_for_training(softmax_office, x):
    softmax_office.data(x=x, y=x.argmax(axis=1), subject=np.arange(120) // 3)
    materials = softmax_office.prepare(train_share=0.25)
    assert (len(materials.train), len(materials.reference)) == (30, 90)
    assert not set(materials.train.subject) & set(materials.reference.subject)


def test_groups_and_named_columns_must_be_in_the_reference(softmax_office, x):
    with pytest.raises(NightroundError, match="has no `group`"):
        softmax_office.prepare(groups=["F"])
    with pytest.raises(NightroundError, match="no array 'mrn', which the recipe names as `subject`"):
        softmax_office.prepare('[columns]\nsubject = "mrn"')
    softmax_office.data(x=x, y=x.argmax(axis=1), group=np.resize(["f", "X"], 120))
    with pytest.raises(NightroundError, match="no record of the group 'M'"):
        softmax_office.prepare(groups=["F", "M"])
    assert "also has the group 'X'" in softmax_office.prepare(groups=["F"]).notes[0]


def test_an_infinite_value_is_refused(softmax_office, x):
    x[4, 1] = np.inf
    softmax_office.data(x=x, y=x.argmax(axis=1))
    with pytest.raises(NightroundError, match=r"record 5: .* infinite"):
        softmax_office.prepare()


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_model_that_is_no_better_than_a_constant_is_pointed_out(softmax_office, x, task):
    y = x.argmax(axis=1) if task == "classification" else np.eye(3)[x.argmax(axis=1)]
    for labels, noted in ((y, False), (y[::-1], True)):
        softmax_office.data(x=x, y=labels)
        notes = softmax_office.prepare(task=task).notes
        assert any("no better than a constant" in note for note in notes) == noted


def test_a_yes_far_down_a_column_is_read(tmp_path):
    (tmp_path / "data.csv").write_text("temp,smoker\n" + "36,\n" * 300 + "37,yes\n")
    assert read(tmp_path / "data.csv", labelled=False).inputs["x"][-1].tolist() == [37, 1]


def test_labels_named_after_their_outputs_are_not_taken_for_inputs(softmax_office, x):
    rows = [f"{row.argmax()},{row[0]},{row[1]},{row[2]},{row[0]}" for row in x]
    (softmax_office.folder / "data.csv").write_text("\n".join(["side,a,b,c,y_share", *rows]))
    tables = '[outputs.side]\n[outputs.share]\ntask = "regression"\ntensor_columns = 0'
    materials = softmax_office.prepare(tables, reference="data.csv")
    np.testing.assert_array_equal(materials.reference.inputs["x"], x)
    assert "Took these columns as the model's inputs, in this order: 'a', 'b', 'c'." in materials.notes


def test_train_must_have_the_subject_that_the_recipe_names(softmax_office, x):
    softmax_office.data(x=x, y=x.argmax(axis=1), mrn=np.arange(120))
    softmax_office.data("train", x=x + 1, y=x.argmax(axis=1))
    with pytest.raises(NightroundError, match=r"train\.npz has no array 'mrn'"):
        softmax_office.prepare('[columns]\nsubject = "mrn"', train="train.npz")


def write_csv(path, **columns):
    rows = (",".join(map(str, row)) for row in zip(*columns.values(), strict=True))
    path.write_text("\n".join([",".join(columns), *rows]))
    return path


def later(materials, path):
    return intake.DataReader(materials.inputs, materials.outputs, materials.columns).read(path).inputs


@pytest.mark.parametrize(
    ("reference", "tables"),
    [
        ("named.csv", ""),
        ("named.csv", 'channels = ["A", "B", "C"]'),
        ("reference.npz", 'channels = ["a", "b", "c"]'),
        ("reference.npz", '[columns]\ninputs = ["a", "b", "c"]'),
        ("apart.npz", '[columns]\ninputs = ["a", "b", "c"]'),
        ("other.npz", 'channels = ["a", "b", "c"]\n[columns]\ninputs = "features"'),
    ],
)
def test_a_later_csv_is_read_by_name_wherever_the_names_came_from(softmax_office, x, reference, tables):
    (a, b, c), y, folder = x.T, x.argmax(axis=1), softmax_office.folder
    write_csv(folder / "named.csv", a=a, b=b, c=c, y=y)
    softmax_office.data("apart", c=c, a=a, b=b, y=y)
    softmax_office.data("other", features=x, y=y)
    materials = softmax_office.prepare(tables, reference=reference)
    assert [name.lower() for name in materials.inputs[0].channel_names] == ["a", "b", "c"]
    np.testing.assert_array_equal(later(materials, write_csv(folder / "f.csv", c=c, a=a, b=b))["x"], x)
    with pytest.raises(NightroundError, match=r"(?i)no column 'a', which the model takes"):
        later(materials, write_csv(folder / "f.csv", c=c, age=a, b=b))


def test_a_csv_is_never_read_by_position_unless_its_headings_are_positions(softmax_office, x):
    (a, b, c), path = x.T, softmax_office.folder / "train.csv"
    materials = softmax_office.prepare()
    np.testing.assert_array_equal(later(materials, write_csv(path, x0=a, x1=b, x2=c))["x"], x)
    for columns in ({"c": c, "a": a, "b": b}, {"x1": b, "x0": a, "x2": c}):
        with pytest.raises(NightroundError, match=r"Cannot tell which column .* `inputs` under \[columns\]"):
            later(materials, write_csv(path, **columns))
        with pytest.raises(NightroundError, match="Cannot tell which column"):
            softmax_office.prepare(train="train.csv")


def test_several_inputs_are_found_by_their_channels_and_their_own_names(office, x):
    office.graph(
        "(float[N, 2] signs, float[N, 1] c) => (float[N, 3] p)",
        "z = Concat<axis = 1>(signs, c) p = Softmax(z)",
    )
    (a, b, c), y = x.T, x.argmax(axis=1)
    office.data(signs=x[:, :2], c=c, y=y)
    path = write_csv(office.folder / "f.csv", c=c, b=b, a=a, y=y)
    for reference in ("reference.npz", "f.csv"):
        materials = office.prepare('[inputs.signs]\nchannels = ["a", "b"]', reference=reference)
        np.testing.assert_array_equal(np.hstack(list(later(materials, path).values())), x)


def test_one_misspelt_heading_does_not_make_the_reference_positional(softmax_office, x):
    write_csv(softmax_office.folder / "r.csv", b=x[:, 1], a=x[:, 0], see=x[:, 2], y=x.argmax(axis=1))
    with pytest.raises(NightroundError, match="no column 'c', and its others are not in the order"):
        softmax_office.prepare(reference="r.csv", channels=["a", "b", "c"])


def test_the_subject_is_found_under_a_usual_name_and_what_is_not_read_is_named(softmax_office, x):
    softmax_office.data(x=x, y=x.argmax(axis=1), PatientID=np.arange(120) // 3, length=np.ones(120))
    materials = softmax_office.prepare()
    assert len(set(materials.reference.subject)) == 40
    assert materials.notes[0].startswith("Did not read 'length' in the reference")


def test_labels_follow_the_classes_of_the_same_names(office, x):
    office.graph("(float[N, 3] x) => (float[N, 3] p)", "p = Sigmoid(x)")
    office.data(x=x, **dict(zip("abc", (x > 0).T, strict=True)))
    materials = office.prepare(task="multilabel", classes=list("abc"), label=list("cab"))
    np.testing.assert_array_equal(materials.reference.labels["output"], x > 0)


@pytest.mark.parametrize("padding", [0, np.nan])
def test_padding_without_lengths_is_not_taken_for_signal(office, padding):
    specs, x = [InputSpec(name="x", shape=(None, 2), channel_axis=1)], np.ones((3, 5, 2))
    assert read(office.data(x=x), labelled=False, inputs=specs).inputs["x"].shape == x.shape
    x[1:, 3:] = padding
    with pytest.raises(NightroundError, match=r"no array 'lengths'.* like padding"):
        read(office.data(x=x, length=[5, 3, 3]), labelled=False, inputs=specs)


def test_a_reference_with_no_spread_is_refused(softmax_office, x):
    y = x.argmax(axis=1)
    softmax_office.data(x=x, y=y, subject=["anonymous"] * 120)
    with pytest.raises(NightroundError, match=r"too few subjects \(1\)"):
        softmax_office.prepare()
    softmax_office.data(x=np.ones_like(x), y=y)
    with pytest.raises(NightroundError, match="same inputs in every record"):
        softmax_office.prepare()
    softmax_office.data(x=x, y=y, group=["F"] + ["M"] * 119)
    with pytest.raises(NightroundError, match="less its `train_share`, has no record of the group 'F'"):
        softmax_office.prepare(groups=["F", "M"], train_share=0.9)


def test_generalize_keeps_a_patient_together_under_a_usual_name(tmp_path):
    from nightround_models.generalization import columns

    path = write_csv(
        tmp_path / "f.csv", Patient_ID=["p1", "P2", "P1"], site="ABA", age=[5, 6, 5], y=[0, 1, 0]
    )
    data, names = columns.read_columns(path, columns.ColumnChoice())
    assert (data.session.tolist(), names) == ([0, 1, 0], ["age"])


def test_a_class_that_the_reference_lacks_is_named(softmax_office, x):
    x = x[x.argmax(axis=1) < 2]
    softmax_office.data(x=x, y=x.argmax(axis=1))
    notes = softmax_office.prepare(classes=["normal", "viral", "fungal"]).notes
    assert any("no case of 'fungal'," in note for note in notes)


def test_a_verifier_that_is_the_certified_model_is_pointed_out(softmax_office):
    softmax_office.graph("(float[N, 3] x) => (float[N, 3] p)", "z = Add(x, x) p = Softmax(z)", "other")
    for verifier, noted in (("model.onnx", True), ("other.onnx", False)):
        notes = softmax_office.prepare(verifiers=[verifier]).notes
        assert any("same answers as the certified model" in note for note in notes) == noted


def test_train_may_lack_labels(softmax_office, x):
    softmax_office.data("train", x=x + 1)
    materials = softmax_office.prepare(train="train.npz")
    assert materials.train.labels == {}
    np.testing.assert_allclose(
        materials.train.answers["output"], materials.reference.answers["output"], atol=1e-6
    )
    assert any("has no labels" in note for note in materials.notes)


def test_each_label_may_have_its_own_threshold_and_tolerance(office, x):
    office.graph("(float[N, 3] x) => (float[N, 3] p)", "p = Sigmoid(x)")
    office.data(x=x, y=x > 0)
    keys = {"task": "multilabel", "classes": ["AF", "LBBB", "PVC"], "tolerance": None}
    (output,) = office.prepare(
        "[sensitivity_tolerance]\npvc = 0.1", threshold=[0.1, 0.5, 0.9], **keys
    ).outputs
    assert output.tolerances == {"sensitivity": (0, 0, 0.1)}
    assert output.task.decide(np.full((1, 3), 0.6)).tolist() == [[True, True, False]]
    with pytest.raises(NightroundError, match=r"names 'VT'\. Use some of 'AF', 'LBBB', 'PVC'"):
        office.prepare("[tolerance]\nVT = 0.1", **keys)
