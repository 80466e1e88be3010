"""An observer who knows each displayed probability attacks the stored figures of late outcomes."""

import pytest

from benchmarks.outcome_disclosure import RECIPE, disclosed
from nightround.outcomes import noise
from tests.support import bundles


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return bundles.build(tmp_path_factory.mktemp("ward"), RECIPE, reference=1000)


def test_they_tell_no_more_than_an_honest_pool(bundle):
    auc = disclosed(bundle, "usual", batches=400)
    assert auc["stored figures"] < auc["honest pool"] + 0.03


def test_without_noise_as_in_the_first_release_they_give_every_outcome_away(bundle, monkeypatch):
    monkeypatch.setattr(noise, "NOISE_SESSIONS", 0)
    assert disclosed(bundle, "usual", batches=50)["stored figures"] > 0.99
