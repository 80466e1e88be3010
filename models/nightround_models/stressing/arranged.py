"""Lays an input out in one way for its faults, going by the roles of its axes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.bundle.runtime import as_fed
from nightround.stats.arrays import Array, Floats
from nightround_models.stressing.shift import Alter

Change: TypeAlias = Callable[[Floats, np.random.Generator], Floats]
"""Takes values laid out as `ArrangedInput` describes, and may overwrite them."""


@dataclass(frozen=True)
class ArrangedInput:
    """One input of the model, with its channels first.

    A table is seen whole, as (columns, records). The others are seen a record at a time, as (planes, time,
    space) without what they lack, and points as (keypoints, time, coordinates).
    """

    spec: InputSpec

    @property
    def is_table(self) -> bool:
        return not self.spec.form.axes.extent

    @property
    def is_picture(self) -> bool:
        return len(self.spec.form.axes.space) > 1

    @property
    def is_points(self) -> bool:
        return self.spec.form.axes.coordinate is not None

    @property
    def holds_nan(self) -> bool:
        return np.dtype(self.spec.dtype).kind == "f"

    def parts(self, inputs: Inputs) -> Iterator[Floats]:
        """Copies: one for a table, and otherwise one for each record."""
        column = inputs[self.spec.name]
        if self.is_table:
            return iter([column.reshape(len(column), -1).T.astype(float)])
        return map(self._laid_out, column)

    def alter(self, change: Change) -> Alter:
        def altered(inputs: Inputs, rng: np.random.Generator) -> Inputs:
            parts = (change(part, rng) for part in self.parts(inputs))
            if self.is_table:
                new = as_fed(next(parts).T.reshape(inputs[self.spec.name].shape), self.spec.dtype, None)
            else:
                new = records.stack([as_fed(self._put_back(part), self.spec.dtype, None) for part in parts])
            return {**inputs, self.spec.name: new}

        return altered

    def _laid_out(self, record: Array) -> Floats:
        form = self.spec.form
        planes: Floats = form.arrange(record[np.newaxis])[0].astype(float)
        if self.is_points:
            return planes.reshape(-1, form.plane_shape[-1], planes.shape[-1]).swapaxes(1, 2)
        return planes

    def _put_back(self, values: Floats) -> Array:
        if self.is_points:
            values = values.swapaxes(1, 2).reshape(self.spec.form.planes, -1)
        return np.asarray(self.spec.form.restore(values[np.newaxis])[0])
