"""Faults of a camera and its pose estimator. A pose is (keypoints, time, coordinates), x and y first."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from nightround.stats.arrays import Floats, Ints
from nightround_models.stressing import time_faults
from nightround_models.stressing.arranged import ArrangedInput, Change
from nightround_models.stressing.shift import DataShift, ShiftKind
from nightround_models.stressing.targets import Channel

OCCLUSION = ShiftKind("Occlusion", "Clothing, furniture or a helper hides keypoints.")
TILT = ShiftKind("Camera tilt", "The camera is not level.")
SIDES = ShiftKind(
    "Left and right swapped", "The pose estimator confuses the sides, or the picture is mirrored."
)
DISTANCE = ShiftKind("Camera distance", "The camera is nearer or farther, so the subject has another size.")
JITTER = ShiftKind("Keypoint jitter", "Every keypoint trembles, by a share of the subject's height.")
MISPLACED = ShiftKind(
    "Misplaced keypoint", "One keypoint is found in the wrong place, by a share of the subject's height."
)

OPENPOSE_ARMS = [(2, 5), (3, 6), (4, 7)]
MIRROR_PAIRS = {
    17: [(left, left + 1) for left in range(1, 17, 2)],  # COCO
    18: [*OPENPOSE_ARMS, (8, 11), (9, 12), (10, 13), (14, 15), (16, 17)],
    25: [*OPENPOSE_ARMS, (9, 12), (10, 13), (11, 14), (15, 16), (17, 18), (19, 22), (20, 23), (21, 24)],
    33: [(1, 4), (2, 5), (3, 6), *((left, left + 1) for left in range(7, 33, 2))],  # MediaPipe
}


def pose_faults(
    arranged: ArrangedInput, sample: Sequence[Floats], stretches: bool, keypoints: Sequence[Channel]
) -> Iterator[DataShift]:
    """`keypoints` are those that get faults of their own."""
    count = len(sample[0])
    heights = np.ma.masked_invalid(np.concatenate(sample, axis=1)[:, :, 1]).mean(axis=1)
    height = float(heights.max() - heights.min())
    hidden = np.nan if any(np.isnan(pose).any() for pose in sample) else 0.0  # as the maker's data have it
    legs = np.arange(2 * count // 3, count)
    sides: dict[str, Change] = {"picture mirrored": _transformed(np.diag([-1.0, 1.0]))}
    if (order := mirror_order(arranged.spec.channel_names, count)) is not None:
        sides = {f"in {share:.0%} of frames": _swapped(order, share) for share in (0.1, 0.5, 1)} | sides

    faults: dict[ShiftKind, dict[str, Change]] = {
        **time_faults.frame_faults(stretches),
        OCCLUSION: {
            f"last {len(legs)} keypoints: {share:.0%} of the time": _hidden(legs, share, hidden)
            for share in (0.25, 0.6, 1)
        },
        TILT: {f"{degrees:+}°": _transformed(_rotation(degrees)) for degrees in (-15, -5, 2, 5, 15)},
        SIDES: sides,
        DISTANCE: {f"size times {by}": _transformed(by * np.eye(2)) for by in (0.7, 0.85, 1.1, 1.4)},
        JITTER: {f"{share:.0%}": _jitter(share * height) for share in (0.01, 0.03, 0.1)},
    }
    for kind, strengths in faults.items():
        yield from (DataShift(kind, label, arranged.alter(change)) for label, change in strengths.items())
    for point in keypoints:
        always = _hidden(np.array([point.index]), 1, hidden)
        yield DataShift(
            OCCLUSION, f"{point.name}: all the time", arranged.alter(always), culprit=point.culprit
        )
        for share in (0.05, 0.25):
            moved = arranged.alter(_misplaced(point.index, share * height))
            yield DataShift(MISPLACED, f"{point.name}: by {share:.0%}", moved, culprit=point.culprit)


def mirror_order(names: Sequence[str], count: int) -> Ints | None:
    """Each keypoint's twin on the other side: by name, or else as in the usual skeleton of that size."""
    folded = [name.casefold() for name in names]
    pairs = [
        (left, folded.index(twin))
        for left, name in enumerate(folded)
        for twin in (name.replace("left", "right"), re.sub("^l", "r", name), re.sub("l$", "r", name))
        if twin != name and twin in folded
    ]
    order = np.arange(count)
    for left, right in pairs or MIRROR_PAIRS.get(count, []):
        order[[left, right]] = right, left
    return order if (order != np.arange(count)).any() else None


def _rotation(degrees: float) -> Floats:
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def _found(pose: Floats) -> Floats:
    """(keypoints, time, 1): 0 where a keypoint is hidden, as NaN or as zeros, and so must stay put."""
    return np.asarray(np.nan_to_num(pose[..., :2]).any(axis=2, keepdims=True), float)


def _transformed(matrix: Floats) -> Change:
    def transformed(pose: Floats, _: np.random.Generator) -> Floats:
        found = _found(pose)
        about = pose[..., :2] - np.nansum(pose[..., :2], axis=(0, 1)) / max(found.sum(), 1)
        pose[..., :2] += found * (about @ matrix.T - about)
        return pose

    return transformed


def _hidden(keypoints: Ints, share: float, value: float) -> Change:
    def hidden(pose: Floats, rng: np.random.Generator) -> Floats:
        frames = round(share * pose.shape[1])
        start = rng.integers(pose.shape[1] - frames + 1)
        pose[keypoints, start : start + frames] = value
        return pose

    return hidden


def _swapped(order: Ints, share: float) -> Change:
    return lambda pose, rng: np.where(rng.random((pose.shape[1], 1)) < share, pose[order], pose)


def _jitter(size: float) -> Change:
    def jittered(pose: Floats, rng: np.random.Generator) -> Floats:
        pose[..., :2] += _found(pose) * rng.normal(0, size, pose[..., :2].shape)
        return pose

    return jittered


def _misplaced(keypoint: int, by: float) -> Change:
    def misplaced(pose: Floats, _: np.random.Generator) -> Floats:
        pose[keypoint, :, :2] += _found(pose)[keypoint] * by / 2**0.5
        return pose

    return misplaced
