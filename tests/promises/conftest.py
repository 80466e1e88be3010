import subprocess
import sys
from pathlib import Path

import pytest

MAKE = Path(__file__).parents[2] / "benchmarks" / "yardstick" / "make.py"


@pytest.fixture(scope="session")
def yardstick(shared, tmp_path_factory):
    """The folder of the public workloads, at seed 0."""
    folder = tmp_path_factory.mktemp("yardstick")
    subprocess.run([sys.executable, MAKE, folder, "0"], check=True, capture_output=True)
    return folder
