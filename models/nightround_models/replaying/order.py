"""Notices a file that is sorted. A replay takes its rows for the order in which patients came."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from nightround.bundle.manifest import Manifest
from nightround.stats.arrays import Array
from nightround_models.dataset import Dataset

LABEL = "their label"


class SortCheck:
    """Follows the first label and each column of a table, until it has both risen and fallen."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._last: dict[str, float] = {}
        self._rises: Counter[str] = Counter()
        self._falls: Counter[str] = Counter()

    def add(self, data: Dataset) -> None:
        for name, values in self._columns(data):
            if self._may_be_sorted(name):
                steps = np.diff(values.astype(float), prepend=self._last.get(name, np.nan))
                self._rises[name] += int(np.count_nonzero(steps > 0))
                self._falls[name] += int(np.count_nonzero(steps < 0))
                self._last[name] = float(values[-1])

    def notes(self) -> list[str]:
        return [
            f"The rows are sorted by {name}, which can raise alarms by itself: a replay takes them for the "
            "order in which patients came. Put them in order of time, or shuffle them."
            for name in self._last
            if self._may_be_sorted(name) and self._rises[name] + self._falls[name]
        ][:1]

    def _may_be_sorted(self, name: str) -> bool:
        rises, falls, task = self._rises[name], self._falls[name], self._manifest.outputs[0].task
        # Classes are sorted by their names, which need not follow the model's columns.
        return not (rises and falls) or (name == LABEL and task.exclusive and rises + falls < task.width)

    def _columns(self, data: Dataset) -> Iterator[tuple[str, Array]]:
        if data.labels and not (output := self._manifest.outputs[0]).task.spatial:
            yield LABEL, data.labels[output.name].reshape(len(data), -1)[:, 0]
        for spec in self._manifest.inputs:
            if (values := data.inputs[spec.name]).dtype.kind in "biuf" and values.ndim <= 2:
                columns = values.reshape(len(data), -1).T
                names = spec.channel_names or [f"{spec.name}[{index}]" for index in range(len(columns))]
                yield from zip(names, columns, strict=False)
