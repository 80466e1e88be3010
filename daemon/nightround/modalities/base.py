"""What every kind of input declares."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from nightround.errors import NightroundError
from nightround.modalities.statistics import Statistic
from nightround.stats.arrays import Array, Floats
from nightround.vocabulary import Direction

Shape: TypeAlias = tuple[int | None, ...]
"""Of a record, without a batch axis. None marks the one axis along which records may differ in length."""

MOST_COLOURS = 4


class Axes(NamedTuple):
    """The role of each axis of a record. The office picks networks, augmentations and faults by these."""

    channel: int | None = None
    """Columns, sensors, colours or keypoints: the axis along which a suspect is named."""
    time: int | None = None
    space: tuple[int, ...] = ()
    """Height and width, after depth if there is one."""
    coordinate: int | None = None
    """The x, y and perhaps z or confidence of each point."""

    @property
    def extent(self) -> tuple[int, ...]:
        """Time and then space: the axes along which neighbours are alike."""
        return self.space if self.time is None else (self.time, *self.space)


class Modality(ABC):
    """One input of one kind."""

    name: ClassVar[str]
    example_shape: ClassVar[Shape]
    """Shown to a user whose input does not fit, and used by the common checks."""
    statistics: ClassVar[tuple[Statistic, ...]] = ()
    """What `measure` gives. Each channel's level, spread and gaps are measured for every modality."""
    channel_noun: ClassVar[str] = "sensor"
    remedy: ClassVar[str] = "Check that sensor and its units"
    findings: ClassVar[Mapping[Direction, str]] = {
        Direction.ABOVE: "{input} is above its usual range",
        Direction.BELOW: "{input} is below its usual range",
        Direction.MORE_VARIABLE: "{input} varies more than usual",
        Direction.FLATTER: "{input} varies less than usual, as if stuck",
        Direction.MISSING: "{input} is missing, which points to a sensor fault",
        Direction.STUCK: "{input} no longer varies from patient to patient, as if stuck",
        Direction.UNKNOWN_CODE: "{input} has codes or values that the model was not validated on",
        Direction.NOISIER: "{input} is noisier than usual",
        Direction.SMOOTHER: "{input} is smoother than usual, as if filtered",
        Direction.RETIMED: "{input} has another rhythm than usual, as after a change of sampling rate",
        Direction.LONGER: "The recordings are longer than usual",
        Direction.SHORTER: "The recordings are shorter than usual",
    }

    def __init__(self, shape: Shape, channel_axis: int | None = None) -> None:
        axes = self.find_axes(shape, channel_axis)
        if axes is None:
            raise NightroundError(
                f"A record of shape {shape} cannot have the modality {self.name!r}, whose records are like "
                f"{self.example_shape}. Choose another, or leave it out."
            )
        self.shape, self.axes = shape, axes
        planes = [axis for axis in range(len(shape)) if axis not in axes.extent]
        planes.sort(key=lambda axis: axis == axes.coordinate)
        self.plane_shape = tuple(shape[axis] or 1 for axis in planes)
        """The sizes of all axes but time and space, with any coordinates last."""
        self.order = (0, *(axis + 1 for axis in (*planes, *axes.extent)))
        """The permutation of a block's axes behind `arrange`."""

    @staticmethod
    @abstractmethod
    def find_axes(shape: Shape, channel_axis: int | None) -> Axes | None:
        """None if no record of this kind has that shape. A known `channel_axis` settles a doubt."""

    def measure(self, planes: Array) -> Mapping[Statistic, Array]:
        """Of (records, planes, *extent): each statistic as (records, channels), or (records,) for the whole.

        It may be NaN where it cannot be told. The array is the caller's, and must not be changed.
        """
        return {}

    @property
    def planes(self) -> int:
        return math.prod(self.plane_shape)

    def arrange(self, block: Array) -> Array:
        """A block of records as (records, planes, *extent), where possible without a copy."""
        lengths = [block.shape[axis + 1] for axis in self.axes.extent]
        return block.transpose(self.order).reshape(len(block), self.planes, *lengths)

    def channels_first(self, block: Array) -> Floats:
        """A float32 copy, arranged."""
        return self.arrange(block).astype(np.float32, order="C")

    def restore(self, block: Array) -> Array:
        """Undoes `arrange`."""
        unfolded = block.reshape(len(block), *self.plane_shape, *block.shape[2:])
        return unfolded.transpose(np.argsort(self.order))


def longest_first(shape: Shape) -> list[int]:
    """The axes that hold more than one value. One of varying length counts as the longest."""
    axes = [axis for axis, size in enumerate(shape) if size != 1]
    return sorted(axes, key=lambda axis: (-(shape[axis] or math.inf), -axis))


def split_colours(shape: Shape, extent: int, channel_axis: int | None) -> tuple[int | None, list[int]] | None:
    """The axis of colours, if any, and in their order the `extent` others. None if that does not add up."""
    axes = longest_first(shape)
    if len(axes) != extent + 1:
        return (None, sorted(axes)) if len(axes) == extent else None
    colours = axes[-1]
    if channel_axis is not None and channel_axis in axes and (shape[colours] or 0) > MOST_COLOURS:
        colours = channel_axis  # a spectral camera may have more bands than rows
    return colours, sorted(set(axes) - {colours})
