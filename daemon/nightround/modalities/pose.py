from nightround.modalities.base import Axes, Modality, Shape, longest_first

MOST_COORDINATES = 4  # x, y, z and a confidence
KEYPOINT_COUNTS = (17, 18, 21, 25, 26, 33, 133)  # of the common skeletons


class Pose(Modality):
    """Keypoints over time, as a pose estimator gives them. The first two coordinates are x and y."""

    name = "pose"
    example_shape = (None, 17, 3)
    channel_noun = "keypoint"
    remedy = "Check the camera, its position and its frame rate"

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
