"""From a model's raw output to a prediction.

The application's outputs take this same path, so it passes on whatever its model returned.
"""

import math

import numpy as np

from nightround.bundle.specs import OutputSource, OutputSpec
from nightround.stats.arrays import Array, Floats


def canonical(raw: Array, source: OutputSource, spec: OutputSpec) -> Floats:
    """(records, width) from any array with a row per record. Raises ValueError on another width."""
    values, task = np.asarray(raw).reshape(len(raw), -1), spec.task
    if source.decisions:
        return task.targets(task.parse_labels(values))
    if source.channels_last:
        values = values.reshape(len(raw), math.prod(spec.mask_shape), -1).swapaxes(1, 2).reshape(len(raw), -1)
    if source.part and values.shape[1] > len(source.part):  # else the application has picked them itself
        if values.shape[1] <= max(source.part):
            raise ValueError(f"only {values.shape[1]} columns")
        values = values[:, source.part]
    predictions = task.decode(values, source.activation)
    return predictions if source.columns is None else predictions[:, source.columns]
