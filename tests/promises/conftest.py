import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import pytest

from nightround.engine.engine import Engine
from nightround.scoring.scorer import Scorer
from nightround.service.state import writer
from tests.support import bundles

MAKE = Path(__file__).parents[2] / "benchmarks" / "yardstick" / "make.py"


@pytest.fixture(scope="session")
def yardstick(shared, tmp_path_factory):
    """The folder of the public workloads, at seed 0."""
    folder = tmp_path_factory.mktemp("yardstick")
    subprocess.run([sys.executable, MAKE, folder, "0"], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="package")
def scorer(tmp_path_factory):
    return Scorer(bundles.build(tmp_path_factory.mktemp("ward"), reference=2000))


@pytest.fixture
def fast_disk():
    """Many small saves need no real fsync."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.fixture
def seeded_decoys(monkeypatch):
    """Each start of a simulated device draws others, and the same ones in every run of the tests."""
    monkeypatch.setattr(writer, "Engine", lambda bundle, saved: Engine(bundle, saved, seed=_seed_of(saved)))


def _seed_of(saved):
    return zlib.crc32(saved.model_dump_json().encode()) if saved else 0
