import platform
import shutil
import sys

import pytest

from deploy import make_kit, wheels
from tests.deploy.wheelhouse import write_wheel
from tests.support import bundles


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    built = bundles.build(tmp_path_factory.mktemp("office"))
    (built.folder / "patients.csv").write_text("left here by mistake")
    return built


@pytest.fixture(scope="session")
def whole_kit(tmp_path_factory, bundle):
    """A kit for this machine. Only its wheels are stand-ins, so that making it needs no package index."""
    folder = tmp_path_factory.mktemp("stick") / "kit"
    paths = [
        write_wheel(
            folder / "wheels", "nightround", "0.1.0", needs=["click>=8", "colorama; os_name == 'nt'"]
        ),
        write_wheel(folder / "wheels", "click", "8.2"),
        write_wheel(folder / "wheels", "pip", "25.0"),
    ]
    target = wheels.Target(platform.machine(), "{}.{}".format(*sys.version_info))
    gathered = list(map(wheels.Wheel.read, paths))
    make_kit.complete(folder, gathered, bundle, target, applications=["clinic"], operators=[])
    return folder


@pytest.fixture
def kit(whole_kit, tmp_path):
    return shutil.copytree(whole_kit, tmp_path / "kit")
