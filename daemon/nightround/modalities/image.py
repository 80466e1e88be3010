from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from nightround.modalities import statistics
from nightround.modalities.base import Axes, Modality, Shape, split_colours
from nightround.modalities.statistics import COLOUR, POSITION, ROUGHNESS, SIZE, Statistic
from nightround.stats.arrays import Array, Floats
from nightround.vocabulary import Direction

# Measuring must cost little beside the networks, so each statistic reads a bounded sample of the pixels.
CROP = (4, 96, 96)  # slices or frames, rows and columns, at full resolution
THUMBNAIL = 32

SHARPNESS = Statistic("sharpness", Direction.NOISIER, Direction.SMOOTHER, 1.5)


class Image(Modality):
    """A picture in grey or in colour, with the colours first or last."""

    name = "image"
    example_shape: ClassVar[Shape] = (3, 32, 32)
    statistics: ClassVar[tuple[Statistic, ...]] = (ROUGHNESS, SHARPNESS, COLOUR, *POSITION[:2], *SIZE[:2])
    channel_noun = "colour"
    remedy = "Check the camera or scanner"
    findings: ClassVar[Mapping[Direction, str]] = {
        **Modality.findings,
        Direction.ABOVE: "The images, or parts of them, are brighter than usual",
        Direction.BELOW: "The images, or parts of them, are darker than usual",
        Direction.MORE_VARIABLE: "The images, or parts of them, have more contrast than usual",
        Direction.FLATTER: "The images, or parts of them, have less contrast than usual",
        Direction.MISSING: "The images, or parts of them, have missing pixels",
        Direction.STUCK: "The images no longer vary from patient to patient, as if frozen",
        Direction.NOISIER: "The images are noisier or sharper than usual",
        Direction.SMOOTHER: "The images are more blurred than usual",
        Direction.RECOLOURED: "The images have another colour than usual",
        Direction.SHIFTED: "The subject is shifted from its usual place in the images",
        Direction.RESIZED: "The subject has another size than usual in the images",
    }

    @staticmethod
    def find_axes(shape: Shape, channel_axis: int | None) -> Axes | None:
        if not (split := split_colours(shape, 2, channel_axis)):
            return None
        colours, space = split
        return Axes(channel=colours, space=tuple(space))

    def measure(self, planes: Array) -> Mapping[Statistic, Array]:
        extent = planes.ndim - 2
        crop = statistics.sampled(planes, CROP[-extent:], statistics.middle)
        thumbnail = finite(statistics.sampled(planes, (THUMBNAIL,) * extent, statistics.evenly))
        return {**_spectrum(grey(crop)), COLOUR: _colour(thumbnail), **self.locate(planes, thumbnail)}

    def locate(self, planes: Array, thumbnail: Floats) -> Mapping[Statistic, Array]:
        """The subject is whatever differs from the picture's rim."""
        picture = grey(thumbnail)
        rim = [picture[..., [0, -1], :], picture[..., [0, -1]]]
        background = sum(side.reshape(len(side), -1).mean(axis=1) for side in rim) / 2
        contrast = np.abs(picture.T - background)
        # Less its mean, so that noise all over the picture does not make the subject seem larger.
        contrast -= contrast.mean(axis=tuple(range(picture.ndim - 1)))
        return statistics.position_and_size(np.maximum(contrast.T, 0), picture.ndim - 1)


def finite(values: Array) -> Floats:
    floats = values.astype(np.float32)
    return np.nan_to_num(floats, copy=False) if np.isnan(floats.sum()) else floats


def grey(planes: Array) -> Floats:
    return finite(planes[:, 0] if planes.shape[1] == 1 else planes.sum(axis=1, dtype=np.float32))


def _spectrum(pictures: Floats) -> dict[Statistic, Floats]:
    def energy(values: Floats) -> Floats:
        return statistics.sum_of_squares(values.reshape(len(values), -1))

    steps = [(np.diff(pictures, axis=axis), axis) for axis in (-1, -2)]
    slope = np.add(*(energy(step) for step, _ in steps))
    curvature = np.add(*(energy(np.diff(step, axis=axis)) for step, axis in steps))
    flat = pictures.reshape(len(pictures), -1)
    return {
        ROUGHNESS: statistics.log_ratio(curvature, slope),
        SHARPNESS: statistics.log_ratio(slope, energy(flat - flat.mean(axis=1, keepdims=True))),
    }


def _colour(thumbnail: Floats) -> Floats:
    """Each plane's mean less that of all, on a scale that a change of gain leaves alone."""
    values = thumbnail.reshape(*thumbnail.shape[:2], -1)
    means = values.mean(axis=2)
    if means.shape[1] == 1:
        return np.full(len(means), np.nan)
    scale = np.sqrt(statistics.sum_of_squares(values).mean(axis=1, keepdims=True) / values.shape[2])
    return np.asarray((means - means.mean(axis=1, keepdims=True)) / scale)
