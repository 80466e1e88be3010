"""The small networks that every algorithm trains: a feature map, then a linear layer.

A record is a row of a table (columns,), a signal (channels, time) or an image (channels, height, width).
Convolutions step by their own size, which makes them plain matrix products: XLA's general
convolution is slow on a CPU once it is vectorised over runs.
"""

from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nightround.stats.arrays import Floats
from nightround.stats.tasks import Kind

Vector = TypeVar("Vector", jax.Array, Floats)

WIDTH = 32
KERNELS_BY_AXES = {0: (), 1: (4, 4), 2: (4, 2)}
FILTERS = (16, 32)


@dataclass(frozen=True)
class Head:
    kind: Kind
    width: int

    def loss(self, logits: jax.Array, targets: jax.Array) -> jax.Array:
        if self.kind == "classification":
            return jnp.asarray(optax.softmax_cross_entropy(logits, targets))
        per_column = optax.sigmoid_binary_cross_entropy if self.kind == "multilabel" else optax.huber_loss
        return jnp.mean(per_column(logits, targets), axis=-1)


@dataclass(frozen=True)
class Network:
    """An architecture. Its weights are one flat vector, so that a stack of runs is one matrix."""

    record_shape: tuple[int, ...]
    heads: tuple[Head, ...]

    @property
    def outputs(self) -> int:
        return sum(head.width for head in self.heads)

    @property
    def axes(self) -> int:
        return len(self.record_shape) - 1

    @property
    def kernels(self) -> tuple[int, ...]:
        return KERNELS_BY_AXES[self.axes]

    @property
    def averages(self) -> bool:
        """Where a pattern lies matters in an image, but not in a signal."""
        return self.axes == 1

    @property
    def layer_shapes(self) -> list[tuple[int, int]]:
        channels, *extent = self.record_shape
        convolutions = []
        for kernel, filters in zip(self.kernels, FILTERS, strict=False):
            convolutions.append((kernel**self.axes * channels, filters))
            channels, extent = filters, [size // kernel for size in extent]
        flat = channels if self.averages else channels * prod(extent)
        hidden = (WIDTH,) if convolutions else (WIDTH, WIDTH)
        return [*convolutions, *pairwise((flat, *hidden, self.outputs))]

    def initial_weights(self, rng: np.random.Generator) -> Floats:
        parts = [
            rng.uniform(-1, 1, (inputs + 1) * outputs) / inputs**0.5 for inputs, outputs in self.layer_shapes
        ]
        return np.concatenate(parts, dtype=np.float32)

    def layers(self, weights: Vector) -> list[tuple[Vector, Vector]]:
        """Each layer's matrix and bias."""
        sizes = [size for inputs, outputs in self.layer_shapes for size in (inputs * outputs, outputs)]
        split = jnp.split if isinstance(weights, jax.Array) else np.split
        parts = split(weights, np.cumsum(sizes[:-1]))
        return [
            (matrix.reshape(shape), bias)
            for matrix, bias, shape in zip(parts[::2], parts[1::2], self.layer_shapes, strict=True)
        ]

    def apply(self, weights: jax.Array, records: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The features and the logits of each record."""
        *hidden, (last_matrix, last_bias) = self.layers(weights)
        features = jnp.moveaxis(records, 1, -1)
        for kernel, (matrix, bias) in zip(self.kernels, hidden, strict=False):
            features = jax.nn.relu(_patches(features, kernel) @ matrix + bias)
        features = features.mean(axis=1) if self.averages else features.reshape(len(records), -1)
        for matrix, bias in hidden[len(self.kernels) :]:
            features = jax.nn.relu(features @ matrix + bias)
        return features, features @ last_matrix + last_bias

    def predict(self, weights: jax.Array, records: jax.Array) -> jax.Array:
        """Logits, normalised where classes compete, so that each column ranks like its probability."""
        parts = zip(self.heads, self._by_head(self.apply(weights, records)[1]), strict=True)
        return jnp.hstack(
            [jax.nn.log_softmax(own) if head.kind == "classification" else own for head, own in parts]
        )

    def loss(self, logits: jax.Array, targets: jax.Array) -> jax.Array:
        """Per record. Targets have the shape of the logits: classes are one-hot."""
        parts = zip(self.heads, self._by_head(logits), self._by_head(targets), strict=True)
        return jnp.asarray(sum(head.loss(own, wanted) for head, own, wanted in parts))

    def _by_head(self, columns: jax.Array) -> list[jax.Array]:
        return jnp.split(columns, np.cumsum([head.width for head in self.heads[:-1]]), axis=-1)


def _patches(grid: jax.Array, kernel: int) -> jax.Array:
    """(records, *extent, channels) to (records, *extent // kernel, values of one patch)."""
    records, *extent, channels = grid.shape
    counts = [size // kernel for size in extent]
    whole = grid[:, *(slice(count * kernel) for count in counts)]
    tiled = whole.reshape(records, *(size for count in counts for size in (count, kernel)), channels)
    between, within = range(1, tiled.ndim - 1, 2), range(2, tiled.ndim - 1, 2)
    return tiled.transpose(0, *between, *within, -1).reshape(records, *counts, -1)
