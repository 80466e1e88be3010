import re
import tomllib
from pathlib import Path

import pytest

from nightround.errors import NightroundError
from nightround_models.recipe import Recipe, keys, read_recipe

PAGE = (Path(__file__).parents[2] / "docs/formats/recipe.md").read_text()
SECTIONS = {
    "An output": keys.OutputKeys,
    "An input": keys.InputKeys,
    "A verifier": keys.VerifierKeys,
    "`[columns]`": keys.ColumnKeys,
    "`[alarms.NAME]`": keys.AlarmKeys,
    "`[training]`": keys.TrainingKeys,
    "`[sudo]`": keys.SudoKeys,
    "`[revision]`": keys.RevisionKeys,
}
LEAST = """name = "a"
task = "classification"
certified = "m.onnx"
reference = "r.npz"
train = "t.npz"
tolerance = 0.05
"""


def documented(heading):
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return dict(re.findall(r"^\| `(\w+)` \| ?(.*?) ?\|", section, re.MULTILINE))


def read(folder, text):
    (folder / "recipe.toml").write_text(text, newline="")
    return read_recipe(folder / "recipe.toml")


@pytest.mark.parametrize(("heading", "model"), [("Top level", Recipe), *SECTIONS.items()])
def test_every_key_is_documented_with_its_default(heading, model):
    fields = model.model_fields
    if model is Recipe:
        tables = re.findall(r"`\[(\w+)(?:\.NAME)?\]`", PAGE)
        elsewhere = {*keys.OutputKeys.model_fields, *keys.InputKeys.model_fields}
        fields = {key: field for key, field in fields.items() if key not in elsewhere and key not in tables}
    expected = {
        key: "required"
        if field.is_required() or key == "task"
        else f"`{field.default}`" * isinstance(field.default, int | float)
        for key, field in fields.items()
    }
    if expected.pop("tolerances", None) is not None:
        expected |= {"tolerance": "", "METRIC_tolerance": ""}
    assert documented(heading) == expected


@pytest.mark.parametrize("example", re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL))
def test_the_examples_are_recipes(tmp_path, example):
    assert read(tmp_path, example).certified == tmp_path / tomllib.loads(example)["certified"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + LEAST.replace("\n", "\r\n"),
        LEAST.replace("classification", "Multi-class"),
        LEAST.replace('"m.onnx"', r"'.\m.onnx'"),
        LEAST.replace("0.05", '"0.05"'),
        LEAST.replace(" = ", "\u00a0=\u202f"),
    ],
)
def test_a_recipe_reads_the_same_however_it_was_typed(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, LEAST)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LEAST.replace("tolerance", "tolerence"), "Write `tolerance` if you meant that"),
        (LEAST.replace("0.05", "5"), "5% is 0.05"),
        (LEAST.replace("0.05", "0,05"), "numbers as 0.05"),
        (LEAST.replace('"t.npz"', r'"data\train.npz"'), "Write / between folders"),
        (LEAST.replace('train = "t.npz"', ""), "nothing to verify with"),
        (LEAST + "train_share = 0.5", "Remove one of them"),
        (LEAST + 'subject = "mrn"', r"belongs under \[columns\]"),
        (LEAST + "[sudo]\npool = 20", r"Move it above the first \[table\]"),
        (LEAST + "sensitivity_tolerance = 10", "`sensitivity_tolerance` lies between 0 and 1"),
        (LEAST + 'sensitivity_tolerance = "low"', "`sensitivity_tolerance` cannot be 'low'"),
        (LEAST + "sensitivty_tolerance = 0.1", "Write `sensitivity_tolerance` if you meant that"),
        (LEAST + "[alarms.harn]", "no alarm 'harn'"),
        (LEAST.replace("classification", "detection"), "Use one of: classification, multilabel"),
        (LEAST + "pool = 5", "`pool` cannot be 5"),
        (LEAST + 'groups = ["F", "f"]', "twice"),
    ],
)
def test_a_faulty_recipe_is_refused_with_the_fix(tmp_path, text, message):
    with pytest.raises(NightroundError, match=message):
        read(tmp_path, text)


def test_keywords_replace_a_files_keys_and_their_paths_start_from_the_working_folder(tmp_path):
    read(tmp_path, LEAST)
    recipe = read_recipe(tmp_path / "recipe.toml", reference="other.npz", verifiers=["v.onnx"], tolerance=0.1)
    assert (recipe.train, recipe.tolerances) == (tmp_path / "t.npz", {"error": 0.1})
    assert (recipe.reference, recipe.verifiers[0].path) == (Path.cwd() / "other.npz", Path.cwd() / "v.onnx")
