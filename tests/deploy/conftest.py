import shutil

import pytest

from deploy.keys import MakerKeys
from tests.deploy.wheelhouse import write_kit
from tests.support import bundles


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """So that no test finds, or makes, a key in the home of whoever runs it."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return folder


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    built = bundles.build(tmp_path_factory.mktemp("office"))
    (built.folder / "patients.csv").write_text("left here by mistake")
    return built


@pytest.fixture(scope="session")
def maker(tmp_path_factory):
    return MakerKeys.open(tmp_path_factory.mktemp("keys"))


@pytest.fixture(scope="session")
def whole_kit(tmp_path_factory, bundle, maker):
    return write_kit(tmp_path_factory.mktemp("stick") / "kit", bundle, maker)


@pytest.fixture
def kit(whole_kit, tmp_path):
    return shutil.copytree(whole_kit, tmp_path / "kit")
