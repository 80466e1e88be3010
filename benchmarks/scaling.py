"""Each command on each kind of input, at a usual size and at ten times it.

python -m benchmarks.scaling [table] [pose] [image] [clip]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from onnx import parser

from benchmarks import table_workload
from benchmarks.daemon_workload import image_workload
from benchmarks.processes import nightround
from nightround.bundle.load import Bundle
from nightround.scoring.scorer import Scorer
from tests.support import walks
from tests.support.daemon import Daemon, megabytes

POSE_FRAMES = 2941  # 600 kB
CLIP_FRAMES = 332  # 50 MB
CLIP_MODEL = """
<ir_version: 8, opset_import: ["": 17]>
clip (uint8[N, T, 224, 224, 3] x) => (float[N, 2] probabilities) {
    pixels = Cast<to = 1>(x)
    colour = ReduceMean<axes = [1, 2, 3], keepdims = 0>(pixels)
    weights = Constant<value = float[3, 2] {0, 0.1, 0, -0.05, 0, -0.05}>()
    logits = MatMul(colour, weights)
    probabilities = Softmax(logits)
}
"""


def table(folder, times):
    table_workload.write_recipe(folder, train=4000 * times, reference=2000 * times)
    x, y = table_workload.rows(100_000 * times, seed=2)
    names = ",".join(f"x{column}" for column in range(x.shape[1]))
    np.savez(folder / "stream.npz", x=x)
    np.savez(
        folder / "labelled.npz", x=x[: 5000 * times], y=y[: 5000 * times], site=np.arange(5000 * times) % 4
    )
    np.savetxt(folder / "stream.csv", x, "%.4f", ",", header=names, comments="")
    recipe, bundle = folder / "recipe.toml", folder / "bundle"
    yield (
        "init",
        nightround("init", folder / "certified.onnx", folder / "reference.npz", "--out", folder / "new.toml"),
    )
    yield "build", nightround("build", recipe, "--out", bundle)
    yield "replay, .npz", nightround("replay", bundle, folder / "stream.npz")
    yield "replay, CSV", nightround("replay", bundle, folder / "stream.csv")
    yield "replay --outcomes", nightround("replay", bundle, folder / "labelled.npz", "--outcomes")
    yield "sudo", nightround("sudo", bundle, folder / "stream.npz")
    yield "stress", nightround("stress", recipe, bundle, "--out", folder / "stress.html")
    yield "daemon", _live(bundle, x[: 2000 * times])


def pose(folder, times):
    recipe, bundle = walks.write_recipe(folder, reference=100 * times, train=200 * times), folder / "bundle"
    filmed = walks.walks(20, seed=5).poses
    x = np.array([np.resize(each, (POSE_FRAMES * times, 17, 3)) for each in filmed])
    np.savez(folder / "stream.npz", x=x)
    yield "build", nightround("build", recipe, "--out", bundle)
    yield "replay", nightround("replay", bundle, folder / "stream.npz")
    yield "daemon", _live(bundle, x)


def image(folder, times):
    bundle, (x, *_) = image_workload(folder)
    x = np.resize(x, (30 * times, *x.shape[1:]))
    np.savez(folder / "stream.npz", x=x)
    np.savez(
        folder / "reference.npz",
        x=x + np.linspace(0, 0.1, len(x), dtype="f4")[:, None, None, None],
        y=np.arange(len(x)) % 2,
    )
    yield "build", nightround("build", folder / "recipe.toml", "--out", bundle.folder)
    yield "replay", nightround("replay", bundle.folder, folder / "stream.npz")
    yield "daemon", _live(bundle.folder, x)


def clip(folder, times):
    rng = np.random.default_rng(0)
    frames = rng.integers(0, 200, (40, 1, 224, 224, 3), np.uint8) + rng.integers(
        0, 50, (40, 1, 1, 1, 3), np.uint8
    )
    (folder / "model.onnx").write_bytes(parser.parse_model(CLIP_MODEL).SerializeToString())
    called = frames.mean(axis=(1, 2, 3)) @ [2, -1, -1] > 0
    np.savez(
        folder / "reference.npz", x=frames.repeat(3, axis=1), lengths=2 + np.arange(40) % 2, y=called * 1
    )
    (folder / "recipe.toml").write_text(
        'name = "clips"\ntask = "classification"\ncertified = "model.onnx"\nreference = "reference.npz"\n'
        'verifiers = ["model.onnx"]\ntolerance = 0.1\n'
    )
    np.savez(folder / "stream.npz", x=(x := frames[:times].repeat(CLIP_FRAMES, axis=1)))
    nightround("build", folder / "recipe.toml", "--out", folder / "bundle")
    yield "replay", nightround("replay", folder / "bundle", folder / "stream.npz")
    yield "daemon", _live(folder / "bundle", x)


def _live(bundle, x):
    """From the moment that the device falls idle until its backlog is verified."""
    ensemble = Scorer(loaded := Bundle.load(bundle)).ensemble
    answers = ensemble.certified({loaded.manifest.inputs[0].name: x})
    outputs = [dict(zip(answers, row, strict=True)) for row in zip(*answers.values(), strict=True)]
    with Daemon(bundle, bundle.parent, memory_budget_mb=1024) as daemon:
        with daemon.monitor.busy():
            for start in range(0, len(x), step := max(1, 10**8 // x[0].nbytes)):
                daemon.send(x[start : start + step], outputs[start : start + step])
        started, worker, peak = time.perf_counter(), daemon.wait_until(lambda: daemon.worker), 0
        while now := megabytes(worker, "VmHWM"):
            peak = now
            time.sleep(0.005)
        seconds = time.perf_counter() - started
        assert daemon.settle(len(x))["sessions"]["verified"] == len(x)
        return f"{seconds:6.2f} s, {'':16} {peak + megabytes(daemon.pid, 'VmHWM'):5.0f} MB"


if __name__ == "__main__":
    kinds = {kind.__name__: kind for kind in (table, pose, image, clip)}
    for name in sys.argv[1:] or kinds:
        with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as larger:
            steps = zip(kinds[name](Path(usual), 1), kinds[name](Path(larger), 10), strict=True)
            for (step, first), (_, second) in steps:
                print(f"{name:6}{step:18}{first}   x10: {second}", flush=True)
