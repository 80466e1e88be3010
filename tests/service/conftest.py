import pytest

from tests.support import bundles, traps
from tests.support.daemon import Daemon


@pytest.fixture(scope="session")
def ward(tmp_path_factory):
    verifiers = [bundles.logistic_model(bundles.WEIGHTS * 0.9, trusted_within=5), traps.verifier()]
    return bundles.build(tmp_path_factory.mktemp("ward"), 'groups = ["F", "M"]', verifiers=verifiers)


@pytest.fixture
def make_daemon(ward, tmp_path):
    """Makes daemons that are not yet started, and ends them after the test."""
    made = []

    def make(folder=tmp_path, bundle=ward, **options):
        made.append(Daemon(bundle.folder, folder, **options))
        return made[-1]

    yield make
    for daemon in made:
        daemon.close()


@pytest.fixture
def daemon(make_daemon):
    return make_daemon().start()
