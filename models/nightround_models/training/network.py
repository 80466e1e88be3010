"""A small fully connected network, trained with AdamW in numpy."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from nightround.stats.arrays import Floats
from nightround_models.training.graph import Graph
from nightround_models.training.training_set import TrainingSet

BATCH = 256
LEARNING_RATE = 4e-3
DECAY = 0.05


@dataclass(frozen=True)
class Network:
    layers: list[tuple[Floats, Floats]]
    """Weights and biases."""

    @classmethod
    def fit(
        cls,
        training_set: TrainingSet,
        rng: Generator,
        *,
        hidden: tuple[int, ...],
        steps: int,
        penalty: float = 0.0,
    ) -> "Network":
        """`penalty` multiplies half the sum of the squared weights."""
        heads = training_set.heads
        widths = [training_set.features.shape[-1], *hidden, heads.width]
        parameters, layers = _allocate(widths)
        gradient, layer_gradients = _allocate(widths)
        decaying, layer_decays = _allocate(widths)
        for (weights, _), (decays, _) in zip(layers, layer_decays, strict=True):
            weights[:] = rng.normal(size=weights.shape) / np.sqrt(len(weights))
            decays[:] = 1
        layers[-1][0][:] *= 0.1
        layers[-1][1][:] = heads.start(training_set.targets)
        network = cls(layers)

        momentum, energy = np.zeros_like(parameters), np.zeros_like(parameters)
        for step in range(1, steps + 1):
            rows = rng.integers(len(training_set), size=min(BATCH, len(training_set)))
            *activations, scores = network._forward(training_set.features[rows])
            error = heads.gradient(scores, training_set.targets[rows]) / len(rows)
            network._backward(activations, error, layer_gradients)
            if penalty:
                gradient += penalty * decaying * parameters
            momentum += 0.1 * (gradient - momentum)
            energy += 0.01 * (gradient**2 + 1e-20 - energy)
            rate = LEARNING_RATE * min(step / 30, 1, 1.5 * (1 - step / (steps + 1)))
            parameters -= rate * (
                momentum / (np.sqrt(energy / (1 - 0.99**step)) + 1e-7) + DECAY * decaying * parameters
            )
            if step % 50 == 0:
                # Denormal numbers, which unused weights decay to, are many times slower to multiply.
                parameters[np.abs(parameters) < 1e-8] = 0
                momentum[np.abs(momentum) < 1e-15] = 0
        return network

    def scores(self, features: Floats) -> Floats:
        return self._forward(features)[-1]

    def export(self, graph: Graph, features: str) -> str:
        tensor = features
        for depth, (weights, biases) in enumerate(self.layers):
            tensor = graph.op(
                "Gemm", graph.op("Relu", tensor) if depth else tensor, graph.weights(weights), biases
            )
        return tensor

    def _forward(self, features: Floats) -> list[Floats]:
        activations = [features]
        for weights, biases in self.layers[:-1]:
            activations.append(np.maximum(activations[-1] @ weights + biases, 0))
        weights, biases = self.layers[-1]
        return [*activations, activations[-1] @ weights + biases]

    def _backward(self, activations: list[Floats], error: Floats, into: list[tuple[Floats, Floats]]) -> None:
        for depth in reversed(range(len(self.layers))):
            np.matmul(activations[depth].T, error, out=into[depth][0])
            error.sum(axis=0, out=into[depth][1])
            if depth:
                error = (error @ self.layers[depth][0].T) * (activations[depth] > 0)


def _allocate(widths: list[int]) -> tuple[Floats, list[tuple[Floats, Floats]]]:
    """One flat array, for the optimiser, and views of it by layer."""
    sizes = [(before + 1) * after for before, after in pairwise(widths)]
    flat = np.zeros(sum(sizes), np.float32)
    parts = np.split(flat, np.cumsum(sizes)[:-1])
    blocks = [part.reshape(-1, after) for part, after in zip(parts, widths[1:], strict=True)]
    return flat, [(block[:-1], block[-1]) for block in blocks]
