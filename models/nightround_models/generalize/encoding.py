"""From a model's inputs to what a `Network` reads, and from a trained network back to ONNX.

The preparation exists only as an ONNX graph, so training sees exactly what an exported model will.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from onnx import TensorProto

from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.stats.arrays import Array, Floats
from nightround_models.generalize.network import Network
from nightround_models.training.frontend import channels_first
from nightround_models.training.graph import Graph
from nightround_models.training.layout import Layout
from nightround_models.training.simulation import Sensor

FARTHEST = 8.0  # standard deviations
SIGNAL_LENGTHS = (16, 256)
IMAGE_SIDE = 32


@dataclass(frozen=True)
class Encoding:
    graph: Graph
    tensor: str
    record_shape: tuple[int, ...]

    @classmethod
    def fit(cls, specs: Sequence[InputSpec], inputs: Inputs) -> "Encoding":
        """A single input keeps its axes. Several are laid side by side, as one table."""
        graph = Graph(specs)
        tensors, shapes = zip(*(_encode(graph, spec, inputs[spec.name]) for spec in specs), strict=True)
        if len(specs) == 1:
            return cls(graph, tensors[0], shapes[0])
        joined = graph.op("Concat", *(graph.op("Flatten", tensor) for tensor in tensors), axis=1)
        return cls(graph, joined, (sum(map(prod, shapes)),))

    def transform(self, inputs: Inputs) -> Floats:
        return self._flattened(inputs).reshape(-1, *self.record_shape)

    def followed_by(self, network: Network, weights: Floats) -> tuple[Graph, str]:
        """A graph from the inputs through the trained network, and the tensor of its logits."""
        graph, tensor, axes = self.graph.copy(), self.tensor, network.axes
        op = graph.op
        *hidden, last = network.layers(weights)
        for kernel, (matrix, bias) in zip(network.kernels, hidden, strict=False):
            filters = matrix.reshape(*[kernel] * axes, -1, len(bias)).transpose(axes + 1, axes, *range(axes))
            tensor = op("Relu", op("Conv", tensor, filters, bias, strides=[kernel] * axes))
        if network.averages:
            tensor = op("GlobalAveragePool", tensor)
        if axes:
            tensor = op("Flatten", op("Transpose", tensor, perm=[0, *range(2, axes + 2), 1]))
        for matrix, bias in hidden[len(network.kernels) :]:
            tensor = op("Relu", op("Gemm", tensor, matrix, bias))
        return graph, op("Gemm", tensor, *last)

    @cached_property
    def _flattened(self) -> Callable[[Inputs], Floats]:
        graph = self.graph.copy()
        return graph.function(graph.op("Flatten", self.tensor))


def _encode(graph: Graph, spec: InputSpec, column: Array) -> tuple[str, tuple[int, ...]]:
    """Standardise each channel, put 0 where it is missing, and bring signals and images to one size."""
    op, layout = graph.op, Layout.of(column, spec)
    usual = Sensor(column, layout, kinds=()).channels
    raw = channels_first(graph, spec.name, layout)
    missing = op("IsNaN", raw)
    scaled = op("Clip", op("Div", op("Sub", raw, usual.centre), usual.spread), -FARTHEST, FARTHEST)
    # A channel that never varied keeps its random first weights, and would be noise where it does vary.
    tensor = op("Where", op("Or", missing, usual.low == usual.high), 0.0, scaled)
    if layout.extent:
        size = tuple(layout.shape[axis] for axis in layout.extent)
        tensor, size = _resize(graph, tensor, size, varies=None in spec.shape)
        return tensor, (layout.channels, *size)
    # That a test was not ordered says something about the patient.
    gaps = np.flatnonzero(np.isnan(layout.channels_first(column)).std(axis=0))
    if len(gaps):
        flags = op("Cast", op("Gather", missing, gaps, axis=1), to=TensorProto.FLOAT)
        tensor = op("Concat", tensor, flags, axis=1)
    return tensor, (layout.channels + len(gaps),)


def _resize(graph: Graph, tensor: str, size: tuple[int, ...], varies: bool) -> tuple[str, tuple[int, ...]]:
    shortest, longest = SIGNAL_LENGTHS
    wanted = (IMAGE_SIDE, IMAGE_SIDE) if len(size) == 2 else (min(max(size[0], shortest), longest),)
    factors = [max(1, round(side / goal)) for side, goal in zip(size, wanted, strict=True)]
    # Interpolation alone would skip most of a large record, so interpolate to a multiple and average.
    multiple = tuple(goal * factor for goal, factor in zip(wanted, factors, strict=True))
    if varies or multiple != size:
        shape = graph.op("Concat", graph.op("Shape", tensor, end=2), multiple, axis=0)
        tensor = graph.op("Resize", tensor, "", "", shape, mode="linear")
    return graph.op("AveragePool", tensor, kernel_shape=factors, strides=factors), wanted
