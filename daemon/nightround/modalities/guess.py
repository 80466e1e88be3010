"""The one guess of an input's modality, for a recipe or a bundle that does not declare it."""

import numpy as np

from nightround.modalities.base import MOST_COLOURS, Modality, Shape, longest_first
from nightround.modalities.image import Image
from nightround.modalities.pose import KEYPOINT_COUNTS, Pose
from nightround.modalities.signal import Signal
from nightround.modalities.table import Table
from nightround.modalities.video import Video
from nightround.modalities.volume import Volume
from nightround.stats.arrays import Array, Floats

SHORTEST_SIGNAL = 8
SHORTEST_LONE_SIGNAL = 64  # a shorter single row of numbers is served well enough as a table
SMALLEST_SIDE = 8
PLAINLY_A_SIDE = 64  # few recordings have more sensors
WIDEST_ASPECT = 4
SAMPLED_RECORDS = 32
SAMPLED_VALUES = 2_000_000
STEADY = 0.1  # how much a video's frames may differ in contrast


def guess_modality(shape: Shape, named_channels: int = 0, records: Array | None = None) -> type[Modality]:
    """By the shape where that is plain. Otherwise some records, if given, show what their axes are like."""
    axes = longest_first(shape)
    sizes = [shape[axis] or 0 for axis in axes]
    named = named_channels > 1 and named_channels in sizes
    sample = None if records is None or None in shape else _sample(records)
    if None not in shape and max(sizes, default=0) < SHORTEST_SIGNAL:
        return Table
    if len(axes) == 1:
        return Signal if None in shape or (not named and _is_lone_signal(shape, axes[0], sample)) else Table
    if _is_pose(shape, named_channels):
        return Pose

    colours = len(axes) > 2 and sizes[-1] <= MOST_COLOURS
    extent = axes[:-1] if colours else axes
    sides = sorted((size for axis in extent if (size := shape[axis])), reverse=True)
    if len(sides) < 2 or sides[1] < SMALLEST_SIDE or len(extent) > 3:
        return Signal
    if len(extent) == 3:
        is_video = (
            None in shape or sizes[3:] == [3] or (sample is not None and _is_steady(sample, min(extent)))
        )
        return Video if is_video else Volume
    if colours:
        return Image
    if named:
        return Signal
    if sides[0] == sides[1] or (len(shape) > 2 and sides[0] <= WIDEST_ASPECT * sides[1]):
        return Image
    if sample is None:
        return Image if sides[1] >= PLAINLY_A_SIDE else Signal
    return Image if all(_is_ordered(sample, axis) for axis in extent) else Signal


def _is_pose(shape: Shape, named_channels: int) -> bool:
    axes = Pose.find_axes(shape, shape.index(named_channels) if named_channels in shape else None)
    if axes is None or axes.channel is None or axes.time is None:
        return False
    keypoints = shape[axes.channel]
    return keypoints != shape[axes.time] and keypoints in (*KEYPOINT_COUNTS, named_channels)


def _is_lone_signal(shape: Shape, axis: int, sample: Floats | None) -> bool:
    if (shape[axis] or 0) < SHORTEST_LONE_SIGNAL:
        return False
    return len(shape) > 1 or (sample is not None and _is_ordered(sample, axis))


def _sample(records: Array) -> Floats:
    wanted = max(2, min(SAMPLED_RECORDS, SAMPLED_VALUES // records[0].size))
    sample: Floats = records[:: max(1, len(records) // wanted)].astype(float)
    return np.nan_to_num(sample, posinf=0, neginf=0)


def _is_ordered(sample: Floats, axis: int) -> bool:
    """Whether nearly all neighbours along an axis are more alike than distant places, as in time or space.

    A table has runs of alike columns too, such as a pulse's least, median and most.
    """
    values = np.moveaxis(sample, axis + 1, -1).reshape(-1, sample.shape[axis + 1])
    values = values[:, np.ptp(values, axis=0) > 0]  # padding says nothing
    if values.shape[1] < SHORTEST_SIGNAL:
        return False
    near = np.mean((values[:, 1:] - values[:, :-1]) ** 2, axis=0)
    shuffled = values[:, np.random.default_rng(0).permutation(values.shape[1])]
    anywhere = np.median(np.mean((shuffled[:, 1:] - shuffled[:, :-1]) ** 2, axis=0))
    return bool(np.quantile(near, 0.8) < 0.7 * anywhere)


def _is_steady(sample: Floats, axis: int) -> bool:
    """A video's frames are much alike in contrast, while a scan's slices enter and leave the body."""
    slices = np.moveaxis(sample, axis + 1, 1)
    contrast = slices.reshape(*slices.shape[:2], -1).std(axis=2).mean(axis=0)
    return bool(contrast.std() < STEADY * contrast.mean())
