from nightround.modalities.base import Axes, Shape, split_colours
from nightround.modalities.image import Image
from nightround.modalities.statistics import POSITION, SIZE


class Volume(Image):
    """A stack of slices, such as a CT or MR scan, of one contrast or several."""

    name = "volume"
    example_shape = (1, 12, 24, 24)
    statistics = (*Image.statistics, POSITION[2], SIZE[2])
    channel_noun = "contrast"
    remedy = "Check the scanner and its protocol"

    @staticmethod
    def find_axes(shape: Shape, channel_axis: int | None) -> Axes | None:
        if not (split := split_colours(shape, 3, channel_axis)):
            return None
        contrasts, space = split
        return Axes(channel=contrasts, space=tuple(space))
