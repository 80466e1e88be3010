"""From one input to what a `Network` reads, and from a trained network back to ONNX.

The preparation exists only as an ONNX graph, so training sees exactly what an exported model will.
"""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from nightround.bundle import records
from nightround.bundle.records import Inputs
from nightround.bundle.specs import InputSpec
from nightround.stats.arrays import Array, Floats
from nightround_models.generalize.network import Network
from nightround_models.training.frontend import _channels_first as channels_first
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
    def fit(cls, spec: InputSpec, column: Array, layout: Layout) -> "Encoding":
        """Standardise each channel, put 0 where it is missing, and bring signals and images to one size."""
        graph = Graph([spec])
        op, usual = graph.op, Sensor(column, layout, kinds=()).channels
        raw = channels_first(graph, spec.name, layout)
        missing = op("IsNaN", raw)
        scaled = op("Clip", op("Div", op("Sub", raw, usual.centre), usual.spread), -FARTHEST, FARTHEST)
        tensor = op("Where", missing, 0.0, scaled)
        if layout.extent:
            size = tuple(layout.shape[axis] for axis in layout.extent)
            tensor, size = _resize(graph, tensor, size, varies=None in spec.shape)
            return cls(graph, tensor, (layout.channels, *size))
        # That a test was not ordered says something about the patient.
        gaps = np.flatnonzero(np.isnan(layout.channels_first(column)).any(axis=0))
        if len(gaps):
            flags = op("Cast", op("Gather", missing, gaps, axis=1), to=TensorProto.FLOAT)
            tensor = op("Concat", tensor, flags, axis=1)
        return cls(graph, tensor, (layout.channels + len(gaps),))

    def transform(self, inputs: Inputs) -> Floats:
        graph = self.graph.copy()
        flat = graph.function(graph.op("Flatten", self.tensor))(inputs)
        return flat.reshape(records.count(inputs), *self.record_shape)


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


def append_network(graph: Graph, tensor: str, network: Network, weights: Floats) -> str:
    """Write the trained network into the graph, reading `tensor`. Returns the tensor of its logits."""
    op, axes = graph.op, network.axes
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
    return op("Gemm", tensor, *last)
