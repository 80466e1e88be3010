from collections.abc import Mapping
from typing import ClassVar

from nightround.modalities.base import Axes, Modality, Shape, split_colours
from nightround.vocabulary import Direction


class Image(Modality):
    """A picture in grey or in colour, with the colours first or last."""

    name = "image"
    example_shape: ClassVar[Shape] = (3, 32, 32)
    channel_noun = "colour"
    remedy = "Check the camera or scanner"
    findings: ClassVar[Mapping[Direction, str]] = {
        Direction.ABOVE: "The images, or parts of them, are brighter than usual",
        Direction.BELOW: "The images, or parts of them, are darker than usual",
        Direction.MORE_VARIABLE: "The images, or parts of them, have more contrast or noise than usual",
        Direction.FLATTER: "The images, or parts of them, have less contrast than usual",
        Direction.MISSING: "The images, or parts of them, have missing pixels",
    }

    @staticmethod
    def find_axes(shape: Shape, channel_axis: int | None) -> Axes | None:
        if not (split := split_colours(shape, 2)):
            return None
        colours, space = split
        return Axes(channel=colours, space=tuple(space))
