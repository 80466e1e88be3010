from nightround.modalities.base import Axes, Modality, Shape, longest_first


class Signal(Modality):
    """One or more sensors over time, such as an ECG or hourly vital signs."""

    name = "signal"
    example_shape = (3, 200)

    @staticmethod
    def find_axes(shape: Shape, channel_axis: int | None) -> Axes | None:
        if not (axes := longest_first(shape)):
            return None
        time = next((axis for axis in axes if axis != channel_axis or shape[axis] is None), axes[0])
        sensors = [axis for axis in sorted(axes) if axis != time]
        return Axes(channel=channel_axis if channel_axis in sensors else next(iter(sensors), None), time=time)
