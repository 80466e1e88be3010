"""From raw scores to predictions for every output, in numpy for training and in ONNX for the device.

All outputs lie side by side along the last axis. Regression targets are standardised there.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from nightround.bundle.specs import OutputSpec
from nightround.stats.arrays import Array, Floats
from nightround_models.training.graph import Graph


@dataclass(frozen=True)
class Heads:
    outputs: Sequence[OutputSpec]
    centre: Floats
    spread: Floats

    @classmethod
    def fit(cls, outputs: Sequence[OutputSpec], labels: Mapping[str, Array]) -> "Heads":
        centre, spread = [], []
        for output in outputs:
            values = labels[output.name].astype(float)
            is_scaled = output.kind == "regression"
            centre.append(values.mean(axis=0) if is_scaled else np.zeros(output.width))
            spread.append(values.std(axis=0) + 1e-12 if is_scaled else np.ones(output.width))
        return cls(outputs, np.hstack(centre), np.hstack(spread))

    @property
    def width(self) -> int:
        return len(self.centre)

    def columns(self) -> Iterator[tuple[OutputSpec, slice]]:
        start = 0
        for output in self.outputs:
            yield output, slice(start, start + output.width)
            start += output.width

    def targets(self, labels: Mapping[str, Array]) -> Floats:
        joined = np.hstack([as_prediction(output, labels[output.name]) for output in self.outputs])
        return np.asarray((joined - self.centre) / self.spread, np.float32)

    def start(self, targets: Floats) -> Floats:
        """The scores of a model that knows only the average target."""
        scores = targets.mean(axis=0)
        for output, part in self.columns():
            if output.kind != "regression":
                share = scores[part].clip(1e-3, 1 - 1e-3)
                scores[part] = np.log(share if output.kind == "classification" else share / (1 - share))
        return np.asarray(scores)

    def predict(self, scores: Floats) -> Floats:
        predictions = scores.copy()
        for output, part in self.columns():
            if output.kind == "classification":
                odds = np.exp(scores[..., part] - scores[..., part].max(axis=-1, keepdims=True))
                predictions[..., part] = odds / odds.sum(axis=-1, keepdims=True)
            elif output.kind == "multilabel":
                predictions[..., part] = expit(scores[..., part])
        return predictions

    def gradient(self, scores: Floats, targets: Floats) -> Floats:
        """Of the cross-entropy, or of Huber's loss, by each score."""
        return np.asarray(np.clip(self.predict(scores) - targets, -1, 1))

    def curvature(self, scores: Floats) -> Floats:
        """The second derivative by each score. Doubled for classes, whose scores move together."""
        curvature = self.predict(scores)
        for output, part in self.columns():
            share = curvature[..., part]
            factor = 2 if output.kind == "classification" else 1
            curvature[..., part] = 1 if output.kind == "regression" else factor * share * (1 - share)
        return curvature

    def in_units(self, predictions: Floats) -> dict[str, Floats]:
        """By output name, as a finished verifier gives them."""
        restored = predictions * self.spread + self.centre
        return {output.name: restored[:, part] for output, part in self.columns()}

    def export(self, graph: Graph, scores: str) -> bytes:
        """The finished verifier, given the tensor of its scores (records, width)."""
        results = {}
        for output, part in self.columns():
            own = graph.op("Slice", scores, [part.start], [part.stop], [1])
            if output.kind == "regression":
                result = graph.op("Add", graph.op("Mul", own, self.spread[part]), self.centre[part])
            else:
                result = graph.op("Softmax" if output.kind == "classification" else "Sigmoid", own)
            results[output.name] = (result, output.width)
        return graph.serialize(results)


def as_prediction(output: OutputSpec, labels: Array) -> Floats:
    """Labels as the prediction of a model that is always right and sure."""
    if output.kind == "classification":
        return np.asarray(labels[:, np.newaxis] == np.arange(output.width), float)
    return labels.astype(float)
