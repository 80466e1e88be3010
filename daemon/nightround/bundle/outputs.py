"""From a model's raw output to the form of `nightround.stats.tasks`.

The application's outputs take this same path, so it passes on whatever its model returned.
"""

import numpy as np

from nightround.bundle.specs import OutputSource, OutputSpec
from nightround.stats.arrays import Array, Bools, Floats

PROBABILITY_SLACK = 0.02  # half-precision arithmetic, or probabilities rounded to two places


def canonical(raw: Array, source: OutputSource, spec: OutputSpec) -> Floats:
    """(records, width) from any array with a row per record. Raises ValueError on another width."""
    values = np.asarray(raw, float).reshape(len(raw), -1)
    if source.part and values.shape[1] > len(source.part):  # else the application has picked them itself
        if values.shape[1] <= max(source.part):
            raise ValueError(f"output {spec.name!r} has only {values.shape[1]} columns")
        values = values[:, source.part]
    with np.errstate(all="ignore"):
        if source.activation == "sigmoid":
            values = 1 / (1 + np.exp(-values))
        elif source.activation == "softmax":
            values = np.exp(values - values.max(axis=1, keepdims=True))
            values /= values.sum(axis=1, keepdims=True)
    if spec.kind == "classification" and values.shape[1] == 1:
        values = np.hstack([1 - values, values])
    if values.shape[1] != spec.width:
        raise ValueError(f"output {spec.name!r} has {values.shape[1]} columns, not {spec.width}")
    return values if source.columns is None else values[:, source.columns]


def well_formed(values: Floats, spec: OutputSpec) -> Bools:
    """Per record: finite, and probabilities where the task calls for them."""
    if spec.kind == "regression":
        return np.asarray(np.isfinite(values).all(axis=1))
    in_range = (np.abs(values - 0.5) <= 0.5 + 1e-3).all(axis=1)
    if spec.kind == "multilabel":
        return np.asarray(in_range)
    with np.errstate(all="ignore"):
        return np.asarray(in_range & (np.abs(values.sum(axis=1) - 1) <= PROBABILITY_SLACK))
