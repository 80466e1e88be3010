"""A camera gait device at another frame rate, or with the walker at another size, as poses and as video.

Run: python benchmarks/gait.py [SEED]. No verifier can know either fault, so `novelty` has to find them.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import numpy as np
import pandas as pd

from nightround_models import build, replay
from tests.support import walks

SESSIONS, STREAMS, EPOCHS = 300, 3, 30
CHANGES = {
    "none": {},
    "12.5 frames a second": {"frame_rate": 12.5},
    "17.5 frames a second": {"frame_rate": 17.5},
    "walker at 85%": {"size": 0.85},
}


def as_poses(count: int, seed: int, **changes: float) -> dict:
    made = walks.walks(count, seed, **changes)
    x = np.array([pose[: walks.SHORTEST] for pose in made.poses])
    return {
        "x": x,
        "y": made.speed,
        "output": np.ravel([walks.certified_output(pose)["speed"] for pose in x]),
    }


def as_video(count: int, seed: int, **changes: float) -> dict:
    made, rng = walks.walks(count, seed, **changes), np.random.default_rng(seed)
    x = np.array([walks.video(pose, rng) for pose in made.poses])
    return {"x": x, "y": made.speed, "output": walks.speed_in_video(x)}


def streams(record, folder: Path, seed: int) -> Iterator[dict]:
    data = {"train": record(600, 100 * seed), "reference": record(300, 100 * seed + 1)}
    bundle = build(
        name="gait", task="regression", tolerance=0.05, training={"epochs": EPOCHS}, out=folder, **data
    )
    for change, keys in CHANGES.items():
        for stream in range(STREAMS):
            field = record(SESSIONS, 100 * seed + 2 + stream, **keys)
            true = np.abs(field["output"] - field.pop("y")).mean()
            result = replay(bundle, field)
            low, high = result.estimated_error_interval
            yield {
                "input": bundle.bundle.manifest.inputs[0].modality,
                "change": change,
                "true": true,
                "estimate": result.estimated_error,
                "covered": low <= true <= high,
                "unsure": not result.whole.trusted,
                "finding": result.direction,
                **result.alarms,
            }


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            row for record in (as_poses, as_video) for row in streams(record, Path(scratch, "bundle"), seed)
        ]
    print(pd.DataFrame(rows).to_string(index=False, na_rep="", float_format="{:.3g}".format))
