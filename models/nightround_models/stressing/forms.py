"""Tells tables, signals, images and poses apart, and lays each out in one way for its faults."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

import numpy as np

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.bundle.runtime import as_fed
from nightround.errors import NightroundError
from nightround.stats.arrays import Array, Floats
from nightround_models.stressing.shift import Alter

Change: TypeAlias = Callable[[Floats, np.random.Generator], Floats]
"""Takes values laid out as `View` describes, and may overwrite them."""

KEYPOINT_COUNTS = (17, 18, 21, 25, 26, 33, 133)  # of the common skeletons
SHORTEST_SIDE = 16  # of an image, and of a row of values that may be a signal
SMOOTH = 0.7  # the correlation between neighbours above which a row of values is a signal


class Form(StrEnum):
    TABLE = "table"
    SIGNAL = "signal"
    IMAGE = "image"
    POSE = "pose"


@dataclass(frozen=True)
class View:
    """One input of the model, with its channels first.

    A table is seen whole, as (columns, records). The others are seen a record at a time: a signal as
    (sensors, time), an image as (planes, height, width), a pose as (keypoints, time, coordinates).
    """

    spec: InputSpec
    form: Form
    axes: tuple[int, ...]
    """Which of a record's axes those after the first are."""

    @classmethod
    def of(cls, spec: InputSpec, column: Array, form: Form | None = None) -> "View":
        form = form or _likely_form(spec, column)
        if (axes := _axes(spec, form)) is None:
            raise NightroundError(
                f"The input {spec.name!r} has the shape {spec.shape}, which cannot be that of a {form}. "
                "Choose another --form, or leave it out."
            )
        return cls(spec, form, axes)

    def parts(self, inputs: Inputs) -> Iterator[Floats]:
        """Copies: one for a table, and otherwise one for each record."""
        column = inputs[self.spec.name]
        if self.form is Form.TABLE:
            return iter([column.reshape(len(column), -1).T.astype(float)])
        return map(self._laid_out, column)

    def alter(self, change: Change) -> Alter:
        def altered(inputs: Inputs, rng: np.random.Generator) -> Inputs:
            column = inputs[self.spec.name]
            if self.form is Form.TABLE:
                new = self._stored(change(next(self.parts(inputs)), rng).T.reshape(column.shape))
            else:
                new = records.stack([self._put_back(change(self._laid_out(x), rng), x) for x in column])
            return {**inputs, self.spec.name: new}

        return altered

    @property
    def holds_nan(self) -> bool:
        return np.dtype(self.spec.dtype).kind == "f"

    @property
    def _last(self) -> tuple[int, ...]:
        return tuple(range(-len(self.axes), 0))

    def _laid_out(self, record: Array) -> Floats:
        moved = np.moveaxis(record, self.axes, self._last)
        return moved.reshape(-1, *moved.shape[-len(self.axes) :]).astype(float)

    def _put_back(self, values: Floats, like: Array) -> Array:
        others = [size for axis, size in enumerate(like.shape) if axis not in self.axes]
        return self._stored(np.moveaxis(values.reshape(*others, *values.shape[1:]), self._last, self.axes))

    def _stored(self, values: Floats) -> Array:
        return as_fed(values, self.spec.dtype, None)


def _likely_form(spec: InputSpec, column: Array) -> Form:
    sizes = [size for size in spec.shape if size != 1]
    fixed = sorted(size for size in sizes if size)
    if len(sizes) == 3 and _is_pose(spec):
        return Form.POSE
    if len(sizes) >= 3 and len(fixed) >= 2 and fixed[-2] >= SHORTEST_SIDE:
        return Form.IMAGE
    if len(sizes) == len(fixed) == 2 and fixed[0] >= max(SHORTEST_SIDE, fixed[1] / 3):
        return Form.SIGNAL if len(spec.channel_names) > 1 else Form.IMAGE
    if len(sizes) > 1 or None in sizes:
        return Form.SIGNAL
    unnamed_row = bool(fixed) and fixed[0] >= 4 * SHORTEST_SIDE and len(spec.channel_names) < 2
    return Form.SIGNAL if unnamed_row and _is_smooth(column.reshape(len(column), -1)) else Form.TABLE


def _is_pose(spec: InputSpec) -> bool:
    if not (axes := _axes(spec, Form.POSE)):
        return False
    frames = spec.shape[axes[0]]
    keypoints = next(size for axis, size in enumerate(spec.shape) if size != 1 and axis not in axes)
    return frames != keypoints and (keypoints in KEYPOINT_COUNTS or keypoints == len(spec.channel_names))


def _is_smooth(rows: Array) -> bool:
    about = np.nan_to_num(rows[:200].astype(float))
    about -= about.mean(axis=0)
    return bool((about[:, 1:] * about[:, :-1]).sum() > SMOOTH * (about**2).sum())


def _axes(spec: InputSpec, form: Form) -> tuple[int, ...] | None:
    """None if the input cannot have that form."""
    sizes = {axis: size or np.inf for axis, size in enumerate(spec.shape) if size != 1}
    longest_first = sorted(sizes, key=lambda axis: (-sizes[axis], -axis))
    if form is Form.TABLE:
        return None if None in spec.shape else ()
    if form is Form.SIGNAL:
        return tuple(longest_first[:1]) or None
    if form is Form.IMAGE:
        fixed_first = sorted(longest_first, key=lambda axis: len(sizes) > 2 and spec.shape[axis] is None)
        return tuple(sorted(fixed_first[:2])) if len(sizes) >= 2 else None
    if len(sizes) != 3 or sizes[coordinates := longest_first[2]] > 4:
        return None
    time, keypoints = longest_first[:2]
    known = (*KEYPOINT_COUNTS, len(spec.channel_names))
    return (keypoints if sizes[time] in known and sizes[keypoints] not in known else time), coordinates
