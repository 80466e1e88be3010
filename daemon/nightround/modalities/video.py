from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from nightround.modalities import statistics
from nightround.modalities.base import Axes, Shape, split_colours
from nightround.modalities.image import Image, grey
from nightround.modalities.statistics import FREQUENCY, SIZE, Statistic
from nightround.stats.arrays import Array, Floats
from nightround.vocabulary import Direction

MOST_FRAMES = 128
SIDE = 64
BACKGROUND_FRAMES = 7
FAINT = 0.2  # of the strongest change; anything less is taken for the camera's noise


class Video(Image):
    """Pictures over time. Time is the axis of varying length, or else comes before height and width."""

    name = "video"
    example_shape = (None, 24, 32, 3)
    remedy = "Check the camera, its position and its frame rate"
    statistics = (*Image.statistics, FREQUENCY)
    findings: ClassVar[Mapping[Direction, str]] = {
        **Image.findings,
        Direction.RETIMED: "Movement is faster or slower than usual, as after a change of frame rate",
    }

    @staticmethod
    def find_axes(shape: Shape, channel_axis: int | None) -> Axes | None:
        if not (split := split_colours(shape, 3, channel_axis)):
            return None
        colours, extent = split
        time = shape.index(None) if None in shape else extent[0]
        return Axes(channel=colours, time=time, space=tuple(axis for axis in extent if axis != time))

    def locate(self, planes: Array, thumbnail: Floats) -> Mapping[Statistic, Array]:
        """The subject is whatever moves. Its steps or heartbeats show in its changing size."""
        clip = planes[:, :, statistics.middle(planes.shape[2], MOST_FRAMES)]
        frames = grey(statistics.sampled(clip, (SIDE, SIDE), statistics.evenly))
        background = np.median(frames[:, statistics.evenly(frames.shape[1], BACKGROUND_FRAMES)], axis=1)
        change = np.abs(frames - background[:, np.newaxis])
        change -= FAINT * change.max(axis=(1, 2, 3), keepdims=True)
        by_frame = statistics.position_and_size(np.maximum(change, 0, out=change), 2)
        return {
            **{statistic: statistics.mean_present(values, 1) for statistic, values in by_frame.items()},
            FREQUENCY: statistics.peak_frequency(np.log(np.stack([by_frame[size] for size in SIZE[:2]], 1))),
        }
