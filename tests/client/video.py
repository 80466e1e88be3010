"""An hour of 224 by 224 video in one session, through the real daemon: python -m tests.client.video"""

import tempfile
from pathlib import Path

import numpy as np
from onnx import parser

from nightround_models import build
from tests.support.daemon import Daemon, megabytes

FRAME = (3, 224, 224)
FRAMES_IN_AN_HOUR = 30 * 3600
REPORT_WORKERS_PEAK = """import atexit, resource
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))"""
MODELS = {  # by task: the shape of an answer, and the steps to it from `shifted`
    "classification": ("N, 1", "mean = ReduceMean <axes = [1, 2, 3]> (shifted) logit = Flatten (mean)"),
    "segmentation": ("N, 1, 224, 224", "logit = ReduceMean <axes = [1]> (shifted)"),
}


def model(task, gain):
    shape, steps = MODELS[task]
    return parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 17]>
        bright (float[N, 3, 224, 224] x) => (float[{shape}] p)
        <float gain = {{{gain}}}, float grey = {{128}}> {{
            centred = Sub (x, grey) shifted = Mul (centred, gain) {steps} p = Sigmoid (logit)
        }}""").SerializeToString()


def growth_in_megabytes(folder, task, dtype, frames):
    """Of the peak memory of the application, which is this process, and of the worker over one frame."""
    rng = np.random.default_rng(0)
    x = rng.integers(0, 100, (40, *FRAME), np.uint8) + rng.integers(0, 156, (40, 1, 1, 1), np.uint8)
    levels = x.mean(axis={"classification": (1, 2, 3), "segmentation": 1}[task], dtype=np.float32)
    answers = 1 / (1 + np.exp(0.05 * (128 - levels)))
    for name, gain in (("certified", 0.05), ("verifier", 0.04)):
        (folder / f"{name}.onnx").write_bytes(model(task, gain))
    bundle = build(
        name="video",
        task=task,
        tolerance=0.1,
        certified=folder / "certified.onnx",
        verifiers=[folder / "verifier.onnx"],
        reference={"x": x, "y": (levels + rng.normal(0, 10, levels.shape) > 128).astype(np.uint8)},
        out=folder / "bundle",
    )
    x = x.astype(dtype)
    peaks = []
    for count in (1, frames):
        with Daemon(bundle.folder, folder / str(count), prelude=REPORT_WORKERS_PEAK) as daemon:
            Path("/proc/self/clear_refs").write_text("5")  # this process's peak starts afresh
            before = megabytes("self")
            with daemon.monitor.session() as session:
                for frame in range(count):
                    session.record(x[frame % len(x)], answers[frame % len(x)])
            sessions = daemon.settle(1)["sessions"]
            application = megabytes("self", "VmHWM") - before
            assert (sessions["verified"], sessions["dropped"], daemon.stop()) == (1, 0, 0)
            peaks.append(int(daemon.journal.split()[-1]) * 1024 / 1e6)
    return round(application), round(peaks[1] - peaks[0])


if __name__ == "__main__":
    for task in MODELS:
        for dtype in ("uint8", "float32", "float64"):
            with tempfile.TemporaryDirectory() as folder:
                print(task, dtype, growth_in_megabytes(Path(folder), task, dtype, FRAMES_IN_AN_HOUR))
