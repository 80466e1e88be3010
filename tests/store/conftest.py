import pytest

from tests.support import bundles, endurance
from tests.support.traps import records


@pytest.fixture(scope="session")
def ward(tmp_path_factory):
    return bundles.build(tmp_path_factory.mktemp("ward"), 'groups = ["F", "M"]')


@pytest.fixture
def live(ward, tmp_path):
    """Fills `tmp_path`/NAME as the daemon would, and returns its size."""

    def live(name="state", days=3, sessions_a_day=20):
        patients = (*records(500), ["F", "M"] * 250)
        return endurance.live_through(
            ward, tmp_path / name, *patients, days=days, sessions_a_day=sessions_a_day
        )

    return live


@pytest.fixture
def state(live, tmp_path):
    live()
    return tmp_path / "state"
