"""From a model's raw scores to predictions for every output, in numpy for training and in ONNX for the device.

All outputs lie side by side along the last axis. Regression targets are standardised there.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from nightround.bundle.specs import OutputSpec
from nightround.stats.arrays import Array, Floats
from nightround_models.training.graph import Graph

RESIDUAL = 0.3  # a typical error of a regression, in standard deviations of its target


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
        return self._join([as_prediction(output, labels[output.name]) for output in self.outputs])

    def decisions(self, predictions: Mapping[str, Floats]) -> Floats:
        """What a model's predictions come to, in the form of targets."""
        parts = []
        for output in self.outputs:
            prediction = predictions[output.name]
            is_value = output.kind == "regression"
            parts.append(prediction if is_value else as_prediction(output, output.task.decide(prediction)))
        return self._join(parts)

    def start(self, targets: Floats) -> Floats:
        """The scores of a model that knows only the average target."""
        scores = targets.reshape(-1, self.width).mean(axis=0)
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

    def curvature(self, scores: Floats) -> Floats:
        """The second derivative of the loss by each score. Doubled for classes, whose scores move together."""
        curvature = self.predict(scores)
        for output, part in self.columns():
            share = curvature[..., part]
            factor = 2 if output.kind == "classification" else 1
            curvature[..., part] = 1 if output.kind == "regression" else factor * share * (1 - share)
        return curvature

    def bias_gradient(self, predictions: Floats, targets: Floats, decisions: Floats) -> Floats:
        """The gradient, by score, of half the squared bias of each stream's implied error.

        Arrays are (streams, records, width). A model fitted record by record hedges between "faulty" and
        "merely unusual", so it understates the harm of every fault. Penalising the bias of whole streams
        undoes that.
        """
        gradient = np.empty_like(predictions)
        for output, part in self.columns():
            guess, target, decision = predictions[..., part], targets[..., part], decisions[..., part]
            if output.kind == "classification":
                agreement = (guess * decision).sum(axis=-1, keepdims=True)
                excess = (target * decision).sum(axis=-1, keepdims=True) - agreement
                slope = guess * (agreement - decision)
            elif output.kind == "multilabel":
                excess = (guess - target) * (1 - 2 * decision)
                slope = guess * (1 - guess) * (1 - 2 * decision)
            else:
                implied = np.hypot(guess - decision, RESIDUAL)
                excess = (implied - np.hypot(target - decision, RESIDUAL)) / 2
                slope = (guess - decision) / implied / 2
            gradient[..., part] = excess.mean(axis=(1, 2), keepdims=True) * slope
        return gradient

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

    def _join(self, parts: list[Floats]) -> Floats:
        return np.asarray((np.hstack(parts) - self.centre) / self.spread, np.float32)


def as_prediction(output: OutputSpec, labels: Array) -> Floats:
    """Labels as the prediction of a model that is always right and sure."""
    if output.kind == "classification":
        return np.asarray(labels[:, np.newaxis] == np.arange(output.width), float)
    return labels.astype(float)
