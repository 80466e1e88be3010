from collections.abc import Mapping

import numpy as np

from nightround.modalities import statistics
from nightround.modalities.base import Axes, Modality, Shape, longest_first
from nightround.modalities.statistics import FREQUENCY, ROUGHNESS, Statistic
from nightround.stats.arrays import Array

MOST_SAMPLES = 2048  # of a longer recording, the middle tells the spectrum well enough


class Signal(Modality):
    """One or more sensors over time, such as an ECG or hourly vital signs."""

    name = "signal"
    example_shape = (3, 200)
    statistics = (ROUGHNESS, FREQUENCY)

    @staticmethod
    def find_axes(shape: Shape, channel_axis: int | None) -> Axes | None:
        if not (axes := longest_first(shape)):
            return None
        time = next((axis for axis in axes if axis != channel_axis or shape[axis] is None), axes[0])
        sensors = [axis for axis in sorted(axes) if axis != time]
        return Axes(channel=channel_axis if channel_axis in sensors else next(iter(sensors), None), time=time)

    def measure(self, planes: Array) -> Mapping[Statistic, Array]:
        series = statistics.sampled(planes, (MOST_SAMPLES,), statistics.middle).astype(np.float32)
        return {
            ROUGHNESS: statistics.log_ratio(*statistics.curvature_and_slope(series)),
            FREQUENCY: statistics.spectral_centroid(series),
        }
