"""Reduce a signal of any length, or a small image, to a row of numbers, inside the ONNX graph.

Both functions take a tensor of shape (records, channels, *extent) in which NaN marks a missing value.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from onnx import TensorProto
from sklearn.utils.extmath import randomized_svd

from nightround.bundle.records import Inputs
from nightround_models.training.graph import Graph

SIGNAL_VALUES = 512  # stretches times channels
MOST_STRETCHES = 32
LAGS = (1, 2, 4, 8, 16, 32, 64, 128)
PATCH = 5
FILTERS = 12
END = np.iinfo(np.int64).max


def summarize_signal(graph: Graph, signal: str, channels: int, length: int) -> str:
    """Per channel: level, spread, extremes, movement at each time scale, and the mean of each stretch."""
    op = graph.op
    values, present = _fill(graph, signal)
    count = op("Max", op("ReduceSum", present, [2]), 1.0)
    mean = op("Div", op("ReduceSum", values, [2]), count)
    deviation = op("Mul", op("Sub", values, mean), present)
    spread = op("Sqrt", op("Div", op("ReduceSumSquare", deviation, axes=[2]), count))
    above = op("Cast", op("Greater", deviation, 0.0), to=TensorProto.FLOAT)
    parts = [
        mean,
        spread,
        op("ReduceMean", present, axes=[2]),
        op("Div", op("ReduceSum", above, [2]), count),
        op("ReduceMax", deviation, axes=[2]),
        op("ReduceMin", deviation, axes=[2]),
    ]
    for lag in (lag for lag in LAGS if lag <= max(1, length // 3)):
        (late, early), (has_late, has_early) = _lagged(graph, values, lag), _lagged(graph, present, lag)
        pairs = op("Mul", has_late, has_early)
        steps = op("Mul", op("Sub", late, early), pairs)
        pair_count = op("Max", op("ReduceSum", pairs, [2]), 1.0)
        movement = op("Div", op("ReduceL1", steps, axes=[2]), pair_count)
        parts += [movement, op("Div", movement, op("Add", spread, 1e-3))]
        if lag == 1:
            parts.append(op("Div", op("ReduceSum", steps, [2]), pair_count))
    stretches = int(np.clip(SIGNAL_VALUES // channels, 2, min(MOST_STRETCHES, max(2, length))))
    totals, counts = (_stretch_sums(graph, tensor, stretches) for tensor in (deviation, present))
    parts.append(op("Div", totals, op("Max", counts, 1.0)))
    return op("Flatten", op("Concat", *parts, axis=2))


def summarize_image(
    graph: Graph, image: str, sides: tuple[int, ...], channels: int, sample: Inputs, rng: Generator
) -> str:
    """A thumbnail, and how strongly each region answers to filters learnt from the sample's patches."""
    op = graph.op
    small = _fill(graph, image)[0]
    mean = op("GlobalAveragePool", small)
    centred = op("Sub", small, mean)
    spread = op("Sqrt", op("GlobalAveragePool", op("Mul", centred, centred)))
    level = op("Div", centred, op("Add", spread, 0.05))

    pictures = graph.function(op("Flatten", level))(sample).reshape(-1, channels, *sides)
    windows = sliding_window_view(pictures, (PATCH, PATCH), axis=(2, 3))
    where = [rng.integers(windows.shape[axis], size=5000) for axis in (0, 2, 3)]
    patches = windows[where[0], :, where[1], where[2]].reshape(5000, -1)
    _, _, filters = randomized_svd(patches - patches.mean(axis=1, keepdims=True), FILTERS, random_state=0)
    answer = op("Conv", level, filters.reshape(FILTERS, channels, PATCH, PATCH), pads=[PATCH // 2] * 4)
    energy = op("Sqrt", _pool(graph, op("Abs", answer), sides, 4))
    parts = (mean, spread, _pool(graph, level, sides, 14 if channels == 1 else 8), energy)
    return op("Concat", *(op("Flatten", part) for part in parts), axis=1)


def _fill(graph: Graph, tensor: str) -> tuple[str, str]:
    """The values with 0 for missing ones, and 1 or 0 for whether each is present."""
    missing = graph.op("IsNaN", tensor)
    present = graph.op("Cast", graph.op("Not", missing), to=TensorProto.FLOAT)
    return graph.op("Where", missing, 0.0, tensor), present


def _lagged(graph: Graph, signal: str, lag: int) -> tuple[str, str]:
    """Two copies `lag` steps apart. The padding keeps them from being empty for a very short signal."""
    padded = graph.op("Pad", signal, [0, 0, 0, 0, 0, lag])
    return graph.op("Slice", padded, [lag], [END], [2]), signal


def _stretch_sums(graph: Graph, signal: str, stretches: int) -> str:
    """Sums over equal stretches of time, for any length: differences of the running sum."""
    op = graph.op
    running = op("Pad", op("CumSum", signal, 2), [0, 0, 1, 0, 0, 0])
    edges = op("Div", op("Mul", op("Shape", signal, start=2), np.arange(stretches + 1)), stretches)
    return op(
        "Sub",
        *(
            op("Gather", running, op("Slice", edges, [first], [first + stretches]), axis=2)
            for first in (1, 0)
        ),
    )


def _pool(graph: Graph, image: str, sides: tuple[int, ...], cells: int) -> str:
    kernel = [max(1, side // cells) for side in sides]
    return graph.op("AveragePool", image, kernel_shape=kernel, strides=kernel)
