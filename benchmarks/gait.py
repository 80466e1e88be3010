"""A camera gait device at another frame rate, or with the walker at another size, as poses and as video.

Run: python benchmarks/gait.py [SEED]. No verifier can know either fault, so `novelty` has to find them.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import numpy as np
import pandas as pd

from nightround_models import build, replay
from tests.support import walks

SESSIONS, STREAMS, EPOCHS = 300, 3, 15
CHANGES = {
    "none": {},
    "12.5 frames a second": {"frame_rate": 12.5},
    "17.5 frames a second": {"frame_rate": 17.5},
    "walker at 85%": {"size": 0.85},
}


def as_poses(made: walks.Walks) -> np.ndarray:
    return np.array([pose[: walks.SHORTEST] for pose in made.poses])


def as_video(made: walks.Walks) -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.array([walks.video(pose, rng) for pose in made.poses])


def speed_in_poses(poses: np.ndarray) -> np.ndarray:
    return np.ravel([walks.certified_output(pose)["speed"] for pose in poses])


def streams(film: Callable, model: Callable, folder: Path, seed: int) -> Iterator[dict]:
    def record(count: int, draw: int, **changes: float) -> dict:
        made = walks.walks(count, 100 * seed + draw, **changes)
        return {"x": film(made), "y": made.speed}

    settings = {"name": "gait", "task": "regression", "tolerance": 0.05, "training": {"epochs": EPOCHS}}
    bundle = build(certified=model, train=record(600, 0), reference=record(300, 1), out=folder, **settings)
    for change, keys in CHANGES.items():
        for stream in range(STREAMS):
            x, speed = record(SESSIONS, 2 + stream, **keys).values()
            true = np.abs((output := model(x)) - speed).mean()
            result = replay(bundle, {"x": x, "output": output})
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
    devices = [(as_poses, speed_in_poses), (as_video, walks.speed_in_video)]
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row for device in devices for row in streams(*device, Path(scratch, "bundle"), seed)]
    print(pd.DataFrame(rows).to_string(index=False, na_rep="", float_format="{:.3g}".format))
