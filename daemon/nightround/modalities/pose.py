from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from nightround.modalities import statistics
from nightround.modalities.base import Axes, Modality, Shape, longest_first
from nightround.modalities.statistics import FREQUENCY, POSITION, ROUGHNESS, SIZE, Statistic
from nightround.stats.arrays import Array
from nightround.vocabulary import Direction

MOST_FRAMES = 512
MOST_COORDINATES = 4  # x, y, z and a confidence
KEYPOINT_COUNTS = (17, 18, 21, 25, 26, 33, 133)  # of the common skeletons


class Pose(Modality):
    """Keypoints over time, as a pose estimator gives them. The first two coordinates are x and y."""

    name = "pose"
    example_shape = (None, 17, 3)
    channel_noun = "keypoint"
    remedy = "Check the camera, its position and its frame rate"
    statistics = (ROUGHNESS, FREQUENCY, *POSITION[:2], *SIZE[:2])
    findings: ClassVar[Mapping[Direction, str]] = {
        **Modality.findings,
        Direction.NOISIER: "{input} jitters more than usual",
        Direction.RETIMED: "Movement is faster or slower than usual, as after a change of frame rate",
        Direction.SHIFTED: "The subject is shifted from its usual place in the picture",
        Direction.RESIZED: "The subject has another size than usual in the picture",
    }

    @staticmethod
    def find_axes(shape: Shape, channel_axis: int | None) -> Axes | None:
        axes = longest_first(shape)
        if len(axes) != 3 or (shape[axes[2]] or 0) > MOST_COORDINATES:
            return None
        time, keypoints, coordinate = axes
        only_longer_is_skeleton = shape[time] in KEYPOINT_COUNTS and shape[keypoints] not in KEYPOINT_COUNTS
        if shape[time] and channel_axis != keypoints and (channel_axis == time or only_longer_is_skeleton):
            time, keypoints = keypoints, time
        return Axes(channel=keypoints, time=time, coordinate=coordinate)

    def measure(self, planes: Array) -> Mapping[Statistic, Array]:
        clip = statistics.sampled(planes, (MOST_FRAMES,), statistics.middle)
        points = clip.reshape(len(clip), -1, self.plane_shape[-1], clip.shape[-1])[:, :, :2].astype(
            np.float32
        )
        points = np.where(points.any(axis=2, keepdims=True), points, np.nan)  # zeros also mean "hidden"
        curvature, slope = statistics.curvature_and_slope(points)

        centre = statistics.mean_present(points, 1)
        for _ in range(2):  # from where each keypoint usually is, so that hiding some does not move it
            usual = statistics.mean_present(points - centre[:, np.newaxis], 3)
            centre = statistics.mean_present(points - usual[..., np.newaxis], 1)
        about = points - centre[:, np.newaxis]
        position = statistics.mean_present(centre, 2)
        size = np.sqrt(statistics.mean_present(statistics.mean_present(about**2, 3), 1))
        return {
            ROUGHNESS: statistics.log_ratio(curvature.sum(axis=2), slope.sum(axis=2)),
            FREQUENCY: statistics.peak_frequency(about.reshape(len(about), -1, about.shape[-1])),
            **dict(zip(POSITION, position.T, strict=False)),
            **dict(zip(SIZE, size.T, strict=False)),
        }
