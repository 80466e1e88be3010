"""No later release can silently change what a bundle in the field estimates."""

from dataclasses import replace

import numpy as np
import pytest

from nightround.bundle.load import Bundle
from nightround.errors import NightroundError
from nightround.estimator import FEATURES, ErrorModel
from tests.support import bundles


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return bundles.build(tmp_path_factory.mktemp("ward"))


@pytest.mark.parametrize("name", FEATURES)
def test_an_edited_feature_is_refused_on_loading(bundle, monkeypatch, name):
    formula = FEATURES[name]
    monkeypatch.setitem(FEATURES, name, lambda evidence: 1.001 * formula(evidence))
    with pytest.raises(NightroundError, match="known answers"):
        Bundle.load(bundle.folder)


def test_an_edited_interval_is_refused_on_loading(bundle, monkeypatch):
    monkeypatch.setattr("nightround.estimator.error_model.INTERVAL_Z", 1.96)
    with pytest.raises(NightroundError, match="known answers"):
        Bundle.load(bundle.folder)


def test_a_new_feature_leaves_a_bundle_as_it_was(bundle, monkeypatch):
    monkeypatch.setattr("nightround.estimator.features.FEATURES", {"new": lambda e: e.own_doubt, **FEATURES})
    assert isinstance(Bundle.load(bundle.folder).statistics.scales.error_models[0], ErrorModel)


def test_an_estimator_of_a_later_release_is_refused(bundle):
    [model], task = bundle.statistics.scales.error_models, bundle.manifest.outputs[0].task
    unknown = replace(model.features, names=np.array(["to_be_invented"]))
    for later in (replace(model, version=model.version + 1), replace(model, features=unknown)):
        with pytest.raises(NightroundError, match="Upgrade Nightround"):
            later.check(task)
