import re
from pathlib import Path

import numpy as np
import pytest

from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import OutputSpec
from nightround.errors import NightroundError
from nightround_models import training
from nightround_models.dataset import Dataset
from nightround_models.generalization.verifiers import environments, train_across_sites
from tests.support import bundles

DOC = Path(__file__).parents[2] / "docs/methods/generalization.md"
X, Y = bundles.patients(900, seed=7)
SITE = np.resize(["north", "south", "west"], 900)


def dataset(site, labels=None):
    rows = np.arange(len(site))
    return Dataset({"x": X[rows]}, rows, rows, labels or {}, np.array(site))


def build(folder, key, **arrays):
    np.savez(folder / "train.npz", x=X, y=Y, **arrays)
    return bundles.build(folder, f'train = "train.npz"\n{key}')


def test_the_documented_recipe_offers_sound_models_to_the_trainer(tmp_path, monkeypatch):
    class OfferedError(Exception):
        """Ends the build: the rest is the trainer's work."""

    def trainer(train, reference, inputs, outputs, certified, *, extra, **settings):
        raise OfferedError({each.name: each.load(inputs, outputs) for each in extra}, outputs[0].name)

    monkeypatch.setattr(training, "train_verifiers", trainer)
    with pytest.raises(OfferedError) as offered:
        build(tmp_path, re.search(r"^generalize = .*", DOC.read_text(), re.MULTILINE)[0], site=SITE)
    candidates, output = offered.value.args
    assert list(candidates) == ["GroupDRO", "VREx"]
    x, _ = bundles.patients(500, seed=8)
    truth, fooled = bundles.certified_output(x), bundles.certified_output(bundles.in_fahrenheit(x))
    for model in candidates.values():
        assert abs(model({"x": x})[output] - truth).mean() < 0.1
        assert (
            abs(model({"x": bundles.in_fahrenheit(x)})[output] - truth).mean()
            < abs(fooled - truth).mean() / 3
        )


def test_a_regression_verifier_answers_in_the_targets_unit():
    inputs = [InputSpec(name="x", shape=(4,))]
    outputs = [OutputSpec(name="speed", kind="regression", width=1, tolerance=1)]
    speed = 1000 + 3 * X[:, 1:2]
    train = dataset(SITE, {"speed": speed})
    (candidate,) = train_across_sites(["erm"], train, inputs, outputs, seed=0)
    assert abs(candidate.load(inputs, outputs)({"x": X})["speed"] - speed).mean() < speed.std() / 4


def test_small_sites_are_pooled_and_no_site_is_split():
    site = [*["Big"] * 200, *["big "] * 100, *(f"small {row // 3}" for row in range(60))]
    environment = environments(dataset(site))
    assert sorted(np.bincount(environment)) == [12, 12, 12, 12, 12, 300]
    assert (environment[300::3] == environment[302::3]).all()


@pytest.mark.parametrize("arrays", [{}, {"site": np.where(np.arange(900) < 5, "tiny", "large")}])
def test_training_data_without_two_sites_is_refused(tmp_path, arrays):
    with pytest.raises(NightroundError, match="two or more sites"):
        build(tmp_path, 'generalize = ["IRM"]', **arrays)
