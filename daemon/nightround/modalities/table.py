from nightround.modalities.base import Axes, Modality, Shape, longest_first


class Table(Modality):
    """A row of separate values, such as vital signs, laboratory results and codes."""

    name = "table"
    example_shape = (12,)
    channel_noun = "column"

    @staticmethod
    def find_axes(shape: Shape, channel_axis: int | None) -> Axes | None:
        if None in shape:
            return None
        return Axes(channel=next(iter(longest_first(shape)), 0 if shape == (1,) else None))
