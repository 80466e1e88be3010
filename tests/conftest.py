import os
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder with the public data sets (`data/`) and the numeric oracles (`methods/oracle/`)."""
    if not os.environ.get("NIGHTROUND_DATA"):
        pytest.skip("NIGHTROUND_DATA does not name the folder of public data sets")
    return Path(os.environ["NIGHTROUND_DATA"])
