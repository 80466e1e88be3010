import pytest

from nightround.engine.engine import Engine
from nightround.scoring.scorer import Scorer
from tests.support import bundles, clinic


@pytest.fixture(scope="package")
def scorer(tmp_path_factory):
    return Scorer(bundles.build(tmp_path_factory.mktemp("ward"), 'groups = ["F", "M"]'))


@pytest.fixture
def run(scorer):
    """A fresh engine that has seen these sessions."""
    return lambda sessions, **options: clinic.feed(Engine(scorer.bundle, seed=0), scorer, sessions, **options)
