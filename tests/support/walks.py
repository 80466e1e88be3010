"""Made-up walks as pose sequences, a certified ONNX model of them, and bundles built from both.

A walk has the shape (frames, 17, 3): for each COCO keypoint, x and y in metres as a camera sees them from the
side, and the pose estimator's confidence. A hidden keypoint is NaN. Its labels are a speed and a gait class.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnx.parser
from onnx import numpy_helper

from nightround.bundle.runtime import open_session
from nightround_models.building.assemble import build_bundle
from nightround_models.recipe import read_recipe

JOINTS = ["eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"]
KEYPOINTS = ["nose", *(f"{side}_{joint}" for joint in JOINTS for side in ("left", "right"))]
GAITS = ["typical", "left limp", "right limp", "shuffle"]
FRAME_RATE = 15
SHORTEST, LONGEST = 30, 60  # frames
JITTER = 0.015  # metres
LIMBS = [5, 6, 7, 8, 5, 11, 12, 13, 14], [7, 8, 9, 10, 11, 13, 14, 15, 16]  # the keypoints at their two ends


@dataclass(frozen=True)
class Walks:
    poses: list
    speed: np.ndarray
    """In metres a second."""
    gait: np.ndarray
    """Indexes into `GAITS`."""

    def save(self, path, **more):
        """As a data file: padded, with the true lengths beside it."""
        x = np.zeros((len(self.poses), LONGEST, 17, 3), np.float32)
        for padded, pose in zip(x, self.poses, strict=True):
            padded[: len(pose)] = pose
        np.savez(path, x=x, lengths=list(map(len, self.poses)), y_speed=self.speed, y_gait=self.gait, **more)


def walks(count, seed=0, frame_rate=FRAME_RATE, size=1.0):
    """`size` is how large the walker appears, as with the camera at another distance."""
    rng = np.random.default_rng(seed)
    gait = rng.choice(len(GAITS), count, p=[0.46, 0.18, 0.18, 0.18])
    severity = rng.uniform(0.1, 1, count) * (gait > 0)
    speed = rng.normal(1.25, 0.17, count) * (1 - np.where(gait == 3, 0.5, 0.25) * severity)
    poses = [
        _filmed(size * _walk(*walker, frame_rate, rng), rng)
        for walker in zip(speed, gait, severity, strict=True)
    ]
    return Walks(poses, speed + rng.normal(0, 0.04, count), gait)  # the label comes from a stopwatch


def _walk(speed, gait, severity, frame_rate, rng):
    """(frames, 17, 2): jointed limbs swinging under a trunk that moves along x."""
    time = np.arange(rng.integers(SHORTEST, LONGEST + 1)) / frame_rate
    height, shuffle = rng.normal(1.7, 0.09), severity * (gait == 3)
    strides_a_second = rng.normal(0.55 + 0.3 * speed + 0.3 * shuffle, 0.04)
    phase = 2 * np.pi * (strides_a_second * time + rng.random())
    swing = np.arcsin(min(speed / strides_a_second / (2 * height), 0.7))
    stoop = rng.normal(0.05 + 0.25 * shuffle, 0.05)

    def hanging(start, share_of_height, angle):
        return start + share_of_height * height * np.column_stack([np.sin(angle), -np.cos(angle)])

    hip = np.column_stack([speed * (time - time.mean()), height * (0.52 + 0.01 * np.cos(2 * phase))])
    shoulder, ear = hanging(hip, -0.3, -stoop), hanging(hip, -0.41, -stoop)
    points = {"nose": np.add(ear, [0.1, 0])}
    for side, lag, limping in (("left", 0, gait == 1), ("right", np.pi, gait == 2)):
        vigour = rng.normal(1 - 0.45 * severity * limping, 0.05)
        thigh = vigour * swing * np.sin(phase + lag)
        bend = vigour * (1 - 0.5 * shuffle) * 0.45 * (1 + np.cos(phase + lag))
        arm = -(1 - 0.7 * shuffle) * rng.normal(0.8, 0.15) * swing * np.sin(phase + lag)
        elbow, knee = hanging(shoulder, 0.18, arm), hanging(hip, 0.245, thigh)
        wrist, ankle = hanging(elbow, 0.15, arm + 0.4), hanging(knee, 0.245, thigh - bend)
        joints = [np.add(ear, [0.07, 0.03]), ear, shoulder, elbow, wrist, hip, knee, ankle]
        points |= {f"{side}_{name}": joint for name, joint in zip(JOINTS, joints, strict=True)}
    return np.stack([points[name] for name in KEYPOINTS], axis=1)


def _filmed(points, rng):
    confidence = rng.beta(12, 2, (*points.shape[:2], 1))
    pose = np.concatenate([points + rng.normal(0, JITTER, points.shape), confidence], axis=2)
    pose[rng.random(points.shape[:2]) < 0.02] = np.nan
    if rng.random() < 0.3:  # something hides one keypoint for a while
        start = rng.integers(len(pose))
        pose[start : start + 8, rng.integers(17)] = np.nan
    return pose.astype(np.float32)


def video(pose, rng):
    """The middle of a walk as (frames, height, width) bytes: a bright figure crossing a noisy room."""
    start = (len(pose) - SHORTEST) // 2
    points = pose[start : start + SHORTEST, :, :2]
    points = np.concatenate([points, (points[:, LIMBS[0]] + points[:, LIMBS[1]]) / 2], axis=1)
    columns, rows = np.linspace(-2.2, 2.2, 48, dtype=np.float32), np.linspace(2.1, -0.1, 24, dtype=np.float32)
    across, down = (
        np.nan_to_num(np.exp(-(((points[..., [axis]] - places) / 0.09) ** 2)))
        for axis, places in enumerate((columns, rows))
    )
    figure = np.minimum(down.transpose(0, 2, 1) @ across, 1)
    room = rng.uniform(40, 70) + 20 * np.sin(3 * columns + rng.uniform(0, 7))
    return (room + (rng.uniform(150, 220) - room) * figure + rng.normal(0, 3, figure.shape)).astype(np.uint8)


def speed_in_video(clips):
    """A model of speed in metres a second: how fast the bright figure's centre crosses the picture."""
    across = np.maximum(clips.astype(np.float32) - 110, 0).sum(axis=2)
    centre = across @ np.linspace(-2.2, 2.2, clips.shape[-1]) / np.maximum(across.sum(axis=2), 1)
    return np.polyfit(np.arange(clips.shape[1]) / FRAME_RATE, centre.T, 1)[0]


# Each keypoint's mean and spread about the body's centre, and its mean step from frame to frame.
FEATURES = """
    zero = Constant<value_float = 0.0>()
    one = Constant<value_float = 1.0>()
    at0 = Constant<value_ints = [0]>()
    at1 = Constant<value_ints = [1]>()
    at2 = Constant<value_ints = [2]>()
    last = Constant<value_ints = [-1]>()
    end = Constant<value_ints = [1000000]>()
    xy = Slice(x, at0, at2, at2)
    hidden = IsNaN(xy)
    seen = Where(hidden, zero, one)
    filled = Where(hidden, zero, xy)
    body = ReduceSum(filled, at1)
    keypoints = ReduceSum(seen, at1)
    some_keypoints = Max(keypoints, one)
    centre = Div(body, some_keypoints)
    about = Sub(xy, centre)
    mean = local.MeanOverTime(about)
    deviations = Sub(about, mean)
    distances = Abs(deviations)
    spread = local.MeanOverTime(distances)
    later = Slice(xy, at1, end, at0)
    earlier = Slice(xy, at0, last, at0)
    steps = Sub(later, earlier)
    step = local.MeanOverTime(steps)
    joined = Concat<axis = 2>(mean, spread, step)
    features = Flatten<axis = 0>(joined)
"""
HEADS = """
    centred = Sub(features, usual)
    z = Div(centred, deviation)
    size = Abs(z)
    wild = Greater(size, limit)
    trusted = Where(wild, zero, z)
    speed = Gemm(trusted, speed_weights, speed_bias)
    logits = Gemm(trusted, gait_weights, gait_bias)
    gait = Softmax(logits)
"""
MEAN_OVER_TIME = """
<domain: "local", opset_import: ["" : 17]>
MeanOverTime (values) => (mean) {
    zero = Constant<value_float = 0.0>()
    one = Constant<value_float = 1.0>()
    time = Constant<value_ints = [0]>()
    hidden = IsNaN(values)
    seen = Where(hidden, zero, one)
    filled = Where(hidden, zero, values)
    total = ReduceSum(filled, time)
    frames = ReduceSum(seen, time)
    some_frames = Max(frames, one)
    mean = Div(total, some_frames)
}
"""


def _model(outputs, body, **constants):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17, "local" : 1]>'
        f"walk (float[T, 17, 3] x) => ({outputs}) {{{body}}}{MEAN_OVER_TIME}"
    )
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value, np.float32), name))
    return model


@cache
def _lessons():
    data = walks(500, seed=1000)
    session = open_session(_model("float[1, 102] features", FEATURES).SerializeToString())
    return np.vstack([session.run(None, {"x": pose})[0] for pose in data.poses]), data


@cache
def gait_model(penalty=3.0, trusted_within=np.inf):
    """Takes one walk as `x`, with no batch axis. Returns `speed` (1, 1) and `gait` (1, 4)."""
    features, data = _lessons()
    z = (features - features.mean(axis=0)) / features.std(axis=0)
    inverse = np.linalg.inv(z.T @ z + penalty * np.eye(z.shape[1]))
    classes = np.eye(len(GAITS))[data.gait]
    weights, bias = np.zeros((z.shape[1], len(GAITS))), np.zeros(len(GAITS))
    for _ in range(100):  # logistic regression, by steps under a bound on its curvature
        odds = np.exp(z @ weights + bias)
        missed = classes - odds / odds.sum(axis=1, keepdims=True)
        weights += 2 * inverse @ (z.T @ missed - penalty * weights / 2)
        bias += 2 * missed.mean(axis=0)
    return _model(
        "float[1, 1] speed, float[1, 4] gait",
        FEATURES + HEADS,
        usual=features.mean(axis=0),
        deviation=features.std(axis=0),
        limit=trusted_within,
        speed_weights=inverse @ z.T @ data.speed[:, np.newaxis],
        speed_bias=[data.speed.mean()],
        gait_weights=weights,
        gait_bias=bias,
    )


def certified_output(pose):
    """What the application would report for one walk."""
    return dict(zip(["speed", "gait"], _certified().run(None, {"x": pose}), strict=True))


@cache
def _certified():
    return open_session(gait_model().SerializeToString())


def write_recipe(folder, extra="", *, reference=200, train=0, seed=1):
    """`extra` is more keys for the top of the recipe. With `train` walks, the verifiers are trained."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(gait_model(), folder / "certified.onnx")
    walks(reference, seed).save(folder / "reference.npz", group=np.resize(["F", "M"], reference))
    if train:
        walks(train, seed + 1).save(folder / "train.npz")
    else:
        onnx.save(gait_model(penalty=1.0, trusted_within=4), folder / "supple.onnx")
        onnx.save(gait_model(penalty=10.0, trusted_within=5), folder / "stiff.onnx")
    verifiers = 'train = "train.npz"' if train else 'verifiers = ["supple.onnx", "stiff.onnx"]'
    (folder / "recipe.toml").write_text(
        f'name = "walks"\ncertified = "certified.onnx"\nreference = "reference.npz"\n{verifiers}\n'
        f"channels = {KEYPOINTS}\n{extra}\n"
        '[outputs.speed]\ntask = "regression"\nunit = "m/s"\ntolerance = 0.05\n\n'
        f'[outputs.gait]\ntask = "classification"\nclasses = {GAITS}\ntolerance = 0.1\n'
    )
    return folder / "recipe.toml"


def build(folder, extra="", **options):
    """Builds `folder`/bundle and returns it loaded; its path is `.folder`."""
    recipe = read_recipe(write_recipe(folder, extra, **options))
    return build_bundle(recipe, Path(folder) / "bundle").bundle
