"""The part that all trained verifiers share: from the certified model's inputs to bounded features."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from onnx import TensorProto
from sklearn.utils.extmath import randomized_svd

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.stats.arrays import Floats
from nightround_models.training.graph import Graph
from nightround_models.training.layout import Layout
from nightround_models.training.simulation import Sensor
from nightround_models.training.summaries import summarize_image, summarize_signal

WIDEST_TABLE = 96
COMPONENTS, FEWEST_COMPONENTS = 96, 8
TELLING_COLUMNS = 32
FARTHEST = 50.0  # standard deviations; beyond it a value is merely absurd, and sums could overflow


@dataclass(frozen=True)
class FrontEnd:
    graph: Graph
    features: str
    """The name of the tensor (records, features): finite, and of the order of 1."""
    transform: Callable[[Inputs], Floats]

    @classmethod
    def fit(
        cls,
        inputs: Inputs,
        specs: Sequence[InputSpec],
        sensors: Mapping[str, Sensor],
        targets: Floats,
        most_bytes: float,
        rng: Generator,
    ) -> "FrontEnd":
        graph = Graph(specs)
        sample = records.take(inputs, slice(None, None, 1 + len(targets) // 256))
        columns, summaries = [], []
        for spec in specs:
            sensor = sensors[spec.name]
            tensor = channels_first(graph, spec.name, sensor.layout)
            if sensor.layout.extent:
                summaries.append(_summarize(graph, tensor, sensor, sample, rng))
            else:
                columns.append(tensor)
        parts = []
        for tensors, is_table in ((columns, True), (summaries, False)):
            if tensors:
                tensor = graph.op("Concat", *tensors, axis=1)
                values = graph.function(tensor)(inputs)
                if is_table and values.shape[1] <= WIDEST_TABLE:
                    parts += _encode_columns(graph, tensor, values)
                else:
                    parts += _compress(graph, tensor, values, targets, most_bytes)
        features = graph.op("Concat", *parts, axis=1)
        return cls(graph, features, graph.function(features))


def channels_first(graph: Graph, tensor: str, layout: Layout) -> str:
    tensor = graph.op("Cast", tensor, to=TensorProto.FLOAT)
    if not layout.extent:
        return graph.op("Reshape", tensor, [-1, layout.channels])
    tensor = graph.op("Transpose", tensor, perm=layout.order)
    lengths = graph.op("Shape", tensor, start=-len(layout.extent))
    return graph.op("Reshape", tensor, graph.op("Concat", [-1, layout.channels], lengths, axis=0))


def _summarize(graph: Graph, tensor: str, sensor: Sensor, sample: Inputs, rng: Generator) -> str:
    layout = sensor.layout
    scaled = graph.op("Div", graph.op("Sub", tensor, sensor.channels.centre), sensor.channels.spread)
    bounded = graph.op(
        "Where", graph.op("IsNaN", scaled), scaled, graph.op("Clip", scaled, -FARTHEST, FARTHEST)
    )
    size = tuple(layout.shape[axis] for axis in layout.extent)
    if len(size) == 1:
        return summarize_signal(graph, bounded, layout.channels, size[0])
    return summarize_image(graph, bounded, size, layout.channels, sample, rng)


def _standardize(graph: Graph, tensor: str, values: Floats) -> tuple[str, Floats]:
    """Near the median in standard deviations, logarithmic far from it, and 0 where missing."""
    present = np.ma.masked_invalid(values.astype(float))
    centre = np.ma.median(present, axis=0).filled(0)  # type: ignore[no-untyped-call, unused-ignore]
    spread = present.std(axis=0).filled(0)
    spread = np.where(spread > 1e-6 * np.abs(centre) + 1e-30, spread, 1)
    scaled = graph.op("Div", graph.op("Sub", tensor, centre), spread)
    bounded = graph.op("Clip", graph.op("Where", graph.op("IsNaN", tensor), 0.0, scaled), -FARTHEST, FARTHEST)
    softened = graph.op(
        "Div", bounded, graph.op("Sqrt", graph.op("Add", graph.op("Mul", graph.op("Abs", bounded), 0.3), 1.0))
    )
    standard = ((present - centre) / spread).filled(0).clip(-FARTHEST, FARTHEST)
    return softened, standard / np.sqrt(1 + 0.3 * np.abs(standard))


def _encode_columns(graph: Graph, tensor: str, values: Floats) -> list[str]:
    """Each column's value, and signs that it may be faulty, from which a model learns to do without it."""
    op = graph.op
    scaled, standard = _standardize(graph, tensor, values)
    low, high = np.quantile(standard, [0.002, 0.998], axis=0)
    usual = op("Min", op("Max", scaled, low), high)
    beyond = op("Tanh", op("Mul", op("Sub", scaled, usual), 4.0))

    # How far each column lies from what the others predict of it.
    precision = np.linalg.inv(np.atleast_2d(np.cov(standard.T)) + 0.01 * np.eye(len(low)))
    surprise = op(
        "MatMul", op("Sub", scaled, standard.mean(axis=0)), precision / np.sqrt(np.diag(precision)) / 3
    )
    surprise = op("Tanh", surprise)
    parts = [
        usual,
        op("Relu", beyond),
        op("Relu", op("Neg", beyond)),
        op("Mul", surprise, 2.0),
        op("Mul", op("Abs", surprise), 2.0),
    ]

    missing = np.isnan(values)
    is_whole = ((values == np.rint(values)) | missing).all(axis=0)
    if is_whole.any():
        whole = op("Gather", tensor, np.flatnonzero(is_whole), axis=1)
        parts.append(
            op(
                "Cast",
                op("Greater", op("Abs", op("Sub", whole, op("Round", whole))), 0.0),
                to=TensorProto.FLOAT,
            )
        )
    if missing.any():
        gaps = op("Gather", tensor, np.flatnonzero(missing.any(axis=0)), axis=1)
        parts.append(op("Cast", op("IsNaN", gaps), to=TensorProto.FLOAT))
    return parts


def _compress(graph: Graph, tensor: str, values: Floats, targets: Floats, most_bytes: float) -> list[str]:
    """Many columns as their principal components, beside the few that say most about the labels."""
    scaled, standard = _standardize(graph, tensor, values)
    mean = standard.mean(axis=0)
    standard -= mean
    centred = graph.op("Sub", scaled, mean)
    count = int(np.clip(most_bytes / (2 * len(mean)), FEWEST_COMPONENTS, COMPONENTS))
    _, strengths, axes = randomized_svd(standard, min(count, *standard.shape), n_iter=3, random_state=0)
    # Half way to white: weak components are heard, but their noise does not drown the strong ones.
    spreads = strengths / np.sqrt(len(standard)) + 1e-3
    components = graph.op("MatMul", centred, graph.weights(axes.T / np.sqrt(spreads * spreads[0]) * 1.5))
    relevance = np.abs(standard.T @ (targets - targets.mean(axis=0))).max(axis=1) / (
        standard.std(axis=0) + 0.1
    )
    telling = np.sort(np.argsort(-relevance, kind="stable")[:TELLING_COLUMNS])
    return [
        graph.op("Clip", components, -6.0, 6.0),
        graph.op("Mul", graph.op("Gather", centred, telling, axis=1), 0.5),
    ]
