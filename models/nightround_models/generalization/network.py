"""The small networks that every algorithm trains: a feature map, then a linear layer.

Weights are one flat vector, and many networks are applied at once. Convolutions step by their own size, which
makes them plain matrix products too.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import prod

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from nightround.stats.arrays import Floats
from nightround.tasks import Task

WIDTH = 32
KERNELS_BY_AXES = {0: (), 1: (4, 4), 2: (4, 2), 3: (4, 2)}
FILTERS = (16, 32)


@dataclass(frozen=True)
class Architecture:
    record_shape: tuple[int, ...]
    """(channels, *extent), where a table's columns are its channels."""
    tasks: tuple[Task, ...]

    @property
    def axes(self) -> int:
        return len(self.record_shape) - 1

    @property
    def averages(self) -> bool:
        """Where a pattern lies matters in an image, but not in a signal."""
        return self.axes == 1

    @cached_property
    def layer_shapes(self) -> list[tuple[int, int]]:
        channels, *extent = self.record_shape
        convolutions = []
        for kernel, filters in zip(KERNELS_BY_AXES[self.axes], FILTERS, strict=False):
            convolutions.append((kernel**self.axes * channels, filters))
            channels, extent = filters, [size // kernel for size in extent]
        flat = channels if self.averages else channels * prod(extent)
        hidden = (WIDTH,) if convolutions else (WIDTH, WIDTH)
        return [*convolutions, *pairwise((flat, *hidden, sum(task.width for task in self.tasks)))]

    def initial_weights(self, rng: np.random.Generator) -> Floats:
        parts = [
            rng.uniform(-1, 1, (inputs + 1) * outputs) / inputs**0.5 for inputs, outputs in self.layer_shapes
        ]
        return np.concatenate(parts, dtype=np.float32)

    def apply(self, weights: Tensor, records: Tensor) -> tuple[Tensor, Tensor]:
        """Features and logits, from weights (networks, weight) and records (networks, record, ...)."""
        sizes = [size for inputs, outputs in self.layer_shapes for size in (inputs * outputs, outputs)]
        parts = iter(torch.split(weights, sizes, 1))

        def next_layer(values: Tensor, hidden: bool = True) -> Tensor:
            matrix, bias = next(parts), next(parts)
            matrix = matrix.reshape(len(bias), -1, bias.shape[1])
            product = values.flatten(1, -2).bmm(matrix).add_(bias[:, None])
            return (product.relu_() if hidden else product).reshape(*values.shape[:-1], -1)

        features = records.permute(0, 1, *range(3, records.ndim), 2)
        for kernel in KERNELS_BY_AXES[self.axes]:
            features = next_layer(_patches(features, kernel))
        features = features.mean(2) if self.averages else features.flatten(2)
        for _ in self.layer_shapes[len(KERNELS_BY_AXES[self.axes]) : -1]:
            features = next_layer(features)
        return features, next_layer(features, hidden=False)

    def predict(self, weights: Tensor, records: Tensor) -> Tensor:
        """Each network's logits for the same records. Each column ranks like its probability."""
        _, logits = self.apply(weights, records.expand(len(weights), *records.shape))
        parts = zip(self.tasks, self.by_task(logits), strict=True)
        return torch.cat([own.log_softmax(-1) if task.exclusive else own for task, own in parts], -1)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """Per record. Targets have the shape of the logits: classes are one-hot."""
        first, *others = map(_loss, self.tasks, self.by_task(logits), self.by_task(targets))
        return sum(others, first)

    def by_task(self, columns: Tensor) -> tuple[Tensor, ...]:
        return torch.split(columns, [task.width for task in self.tasks], -1)


def _loss(task: Task, logits: Tensor, targets: Tensor) -> Tensor:
    if task.exclusive:
        return -(targets * logits.log_softmax(-1)).sum(-1)
    if task.probabilities:
        return (functional.softplus(logits) - targets * logits).mean(-1)
    return functional.huber_loss(logits, targets, reduction="none").mean(-1)


def _patches(grid: Tensor, kernel: int) -> Tensor:
    """(networks, records, *extent, channels) to the same with extent // kernel, and the values of a patch."""
    networks, records, *extent, channels = grid.shape
    counts = [size // kernel for size in extent]
    whole = grid[:, :, *(slice(count * kernel) for count in counts)]
    tiled = whole.reshape(
        networks, records, *(size for count in counts for size in (count, kernel)), channels
    )
    between, within = range(2, tiled.ndim - 1, 2), range(3, tiled.ndim - 1, 2)
    return tiled.permute(0, 1, *between, *within, tiled.ndim - 1).reshape(networks, records, *counts, -1)
