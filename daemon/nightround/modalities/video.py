from nightround.modalities.base import Axes, Shape, split_colours
from nightround.modalities.image import Image


class Video(Image):
    """Pictures over time. Time is the axis of varying length, or else comes before height and width."""

    name = "video"
    example_shape = (None, 24, 32, 3)
    remedy = "Check the camera, its position and its frame rate"

    @staticmethod
    def find_axes(shape: Shape, channel_axis: int | None) -> Axes | None:
        if not (split := split_colours(shape, 3)):
            return None
        colours, extent = split
        time = shape.index(None) if None in shape else extent[0]
        return Axes(channel=colours, time=time, space=tuple(axis for axis in extent if axis != time))
