import json

import numpy as np
import pytest
from click.testing import CliRunner

from nightround.bundle.known_answers import question, wrong_models
from nightround.bundle.load import Bundle
from nightround.cli import cli
from nightround.errors import NightroundError
from tests.support import bundles


@pytest.fixture
def bundle(tmp_path):
    return bundles.build(tmp_path)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_same_recipe_gives_the_same_bytes_wherever_it_lies(bundle, tmp_path):
    assert contents(bundles.build(tmp_path / "elsewhere").folder) == contents(bundle.folder)


def test_a_change_to_any_file_is_refused_by_name(bundle):
    for name, data in contents(bundle.folder).items():
        middle = data.index(b"0.05") + 3 if name.suffix == ".json" else len(data) // 2
        (bundle.folder / name).write_bytes(data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :])
        with pytest.raises(NightroundError, match=f"{name.name} has changed.*Copy the bundle again"):
            Bundle.load(bundle.folder)
        (bundle.folder / name).write_bytes(data)


def test_a_missing_file_is_named(bundle):
    (bundle.folder / "certified.onnx").unlink()
    with pytest.raises(NightroundError, match=r"certified\.onnx is missing"):
        Bundle.load(bundle.folder)


def test_a_manifest_that_gained_windows_line_ends_still_loads(bundle):
    manifest = bundle.folder / "manifest.json"
    manifest.write_bytes(manifest.read_bytes().replace(b"\n", b"\r\n"))
    assert Bundle.load(bundle.folder).manifest == bundle.manifest


def test_a_newer_format_asks_for_an_upgrade(bundle):
    manifest = bundle.folder / "manifest.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_text()), "format": 99}))
    with pytest.raises(NightroundError, match=r"format 99.*Upgrade"):
        Bundle.load(bundle.folder)


def test_a_build_replaces_a_bundle_and_nothing_else(bundle, tmp_path):
    assert bundles.build(tmp_path, tolerance=0.1).manifest.tag != bundle.manifest.tag
    (bundle.folder / "notes.txt").write_text("mine")
    before = contents(bundle.folder)
    with pytest.raises(NightroundError, match="holds more than a bundle"):
        bundles.build(tmp_path)
    assert contents(bundle.folder) == before


def test_known_answers_hold_and_ask_about_nobody(bundle):
    assert wrong_models(bundle) == []
    reference = bundles.patients(400, seed=1)[0]
    assert not any((reference == asked).all(axis=1).any() for asked in question(bundle)["x"])


def test_build_reports_the_true_reference_error_and_what_it_can_detect(tmp_path):
    recipe = bundles.write_recipe(tmp_path, reference=2000)
    result = CliRunner().invoke(cli, ["build", str(recipe), "--out", str(tmp_path / "out"), "--json"])
    (measure,) = json.loads(result.stdout)["measures"]
    x, y = bundles.patients(2000, seed=1)
    assert measure["reference"] == pytest.approx(np.mean(bundles.certified_output(x).argmax(axis=1) != y))
    detects = measure["detects"]
    assert 0.025 < detects["smallest"]["rise"] < 0.1
    assert detects["two_tolerances"]["sessions"] < detects["smallest"]["sessions"]


def test_a_bundle_that_could_never_raise_harm_is_refused(tmp_path):
    with pytest.raises(NightroundError, match=r"sensitivity .* could never raise `harm`"):
        bundles.build(tmp_path, "sensitivity_tolerance = 0.9", reference=30)
