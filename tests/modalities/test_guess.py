import numpy as np
import pytest
from scipy import ndimage

from nightround.bundle.channels import describe_suspect, suspect_name
from nightround.bundle.inputs import InputSpec
from nightround.modalities import Axes
from nightround.vocabulary import Direction
from tests.support import walks


@pytest.mark.parametrize(
    ("shape", "modality", "axes"),
    [
        ((), "table", Axes()),
        ((1,), "table", Axes(0)),
        ((300,), "table", Axes(0)),
        ((1, 20), "table", Axes(1)),
        ((1, 3000), "signal", Axes(time=1)),
        ((None,), "signal", Axes(time=0)),
        ((12, 500), "signal", Axes(0, time=1)),
        ((48, 30), "signal", Axes(1, time=0)),
        ((None, 6), "signal", Axes(1, time=0)),
        ((28, 28), "image", Axes(space=(0, 1))),
        ((1, 48, 64), "image", Axes(space=(1, 2))),
        ((480, 640), "image", Axes(space=(0, 1))),
        ((33, 33, 3), "image", Axes(2, space=(0, 1))),
        ((3, 32, 48), "image", Axes(0, space=(1, 2))),
        ((1, 16, 32, 32), "volume", Axes(space=(1, 2, 3))),
        ((40, 40, 20, 4), "volume", Axes(3, space=(0, 1, 2))),
        ((None, 32, 32), "video", Axes(time=0, space=(1, 2))),
        ((3, 16, 112, 112), "video", Axes(0, time=1, space=(2, 3))),
        ((None, 17, 3), "pose", Axes(1, time=0, coordinate=2)),
        ((3, 100, 25), "pose", Axes(2, time=1, coordinate=0)),
        ((10, 33, 2), "pose", Axes(1, time=0, coordinate=2)),
    ],
)
def test_the_shape_alone(shape, modality, axes):
    spec = InputSpec.settle("x", "float32", shape)
    assert (spec.modality, spec.form.axes, spec.channel_axis) == (modality, axes, axes.channel)


def smoothed(shape, *sigma):
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(40, *shape)), (0, *sigma))


def ball():
    inside = (np.mgrid[-1:1:30j, -1:1:24j, -1:1:48j] ** 2).sum(axis=0) < 0.8
    return inside + smoothed(inside.shape, 0, 0, 0) / 10


def films():
    return np.array([walks.video(pose, np.random.default_rng(0)) for pose in walks.walks(8).poses])


def vital_signs():
    """Sensors that all rise and fall together, as a sick patient's do."""
    return smoothed((48, 30), 3, 0) + 3 * smoothed((48, 1), 3, 0)


@pytest.mark.parametrize(
    ("records", "modality"),
    [
        (lambda: smoothed((300,), 0), "table"),
        (lambda: smoothed((100,), 0).repeat(3, axis=1), "table"),
        (lambda: smoothed((300,), 3), "signal"),
        (vital_signs, "signal"),
        (lambda: smoothed((48, 30), 2, 2), "image"),
        (ball, "volume"),
        (films, "video"),
    ],
)
def test_records_settle_what_the_shape_leaves_open(records, modality):
    x = records()
    assert InputSpec.settle("x", "float32", x.shape[1:], records=x).modality == modality


def test_the_recipe_overrules_the_guess():
    spec = InputSpec.settle("x", "float32", (32, 32), modality="signal", channel_axis=1)
    assert spec.form.axes == Axes(1, time=0)
    bands = InputSpec.settle("x", "float32", (100, 32, 32), modality="image", channel_axis=0)
    assert bands.form.axes == Axes(0, space=(1, 2))


def test_a_time_series_of_format_1_is_no_matter_for_a_camera():
    spec = InputSpec.model_validate({"name": "x", "shape": [48, 30], "channel_axis": 1, "channel_names": []})
    assert describe_suspect(3, Direction.ABOVE, [spec]) == (
        "Input 3 (counting from 0) is above its usual range",
        "Check that sensor and its units",
    )


def test_the_first_keypoint_is_not_blamed_for_the_whole_pose():
    specs = [InputSpec.settle("walk", "float32", (None, 17, 3), channel_names=tuple(walks.KEYPOINTS))]
    names = [
        suspect_name(0, each, specs) for each in (Direction.NOISIER, Direction.RESIZED, Direction.SHORTER)
    ]
    assert names == ["nose", "walk", "walk"]
