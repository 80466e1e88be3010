"""Endless batches for a convolutional network: records drawn from a data set, moved and distorted."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from nightround.bundle import records
from nightround.bundle.specs import OutputSpec
from nightround.stats.arrays import Array, Floats, Ints
from nightround_models.dataset import Dataset
from nightround_models.training.networks.augmentation import distort
from nightround_models.training.networks.geometry import draw_affine, warp, warp_variously
from nightround_models.training.networks.heads import total_loss
from nightround_models.training.networks.verifier import VerifierNetwork
from nightround_models.training.settings import TrainerSettings
from nightround_models.training.shifts.sensors import Sensor, record_weights

LENGTH_GROUPS = 4


@dataclass(frozen=True)
class TrainingSet:
    data: Dataset
    sensors: Mapping[str, Sensor]
    settings: TrainerSettings
    augmented: bool

    @property
    def values(self) -> int:
        """In a typical record."""
        return sum(sensor.values for sensor in self.sensors.values())

    @property
    def batch(self) -> int:
        return int(np.clip(self.settings.values_at_a_time // (4 * self.values), 8, self.settings.batch))

    def losses(self, network: VerifierNetwork, rng: Generator, device: torch.device) -> Iterator[Tensor]:
        """Several batches are distorted at once, which costs less than one by one."""
        generator = torch.Generator(device).manual_seed(int(rng.integers(2**31)))
        weights, groups = record_weights(self.data), self._alike_in_length()
        most = 32 if len(groups) == 1 else 4
        batches = int(np.clip(self.settings.values_at_a_time // (self.batch * self.values), 1, most))
        while True:
            group = groups[rng.choice(len(groups), p=[weights[each].sum() for each in groups])]
            rows = rng.choice(group, batches * self.batch, p=weights[group] / weights[group].sum())
            prepared = network.prepare(
                {name: each.to(device) for name, each in self.blocks(rows, rng).items()}
            )
            targets = [self._targets(output, rows).to(device) for output in network.outputs]
            if self.augmented:
                self._augment(network, prepared, targets, generator)
            for part in torch.randperm(len(rows), generator=generator, device=device).view(batches, -1):
                scores, _ = network.scores([each[part] for each in prepared])
                yield total_loss(network.links, scores, [each[part] for each in targets]).mean()

    def blocks(self, rows: Ints, rng: Generator) -> dict[str, Tensor]:
        """Columns, sensors and keypoints fail one by one, before any preparation, in one row of four."""
        inputs = {
            name: _rectangular(column, rng) for name, column in records.take(self.data.inputs, rows).items()
        }
        for name, sensor in self.sensors.items():
            if (
                self.augmented
                and not sensor.form.axes.space
                and (sensor.form.planes > 1 or not sensor.extent)
            ):
                for struck in np.array_split(rng.permutation(len(rows))[3::4], 1 + len(rows) // 16):
                    if len(struck):
                        inputs[name][struck] = sensor.draw_fault(rng, whole=False).apply(inputs[name][struck])
        return {name: torch.tensor(block) for name, block in inputs.items()}

    def _alike_in_length(self) -> Sequence[Ints]:
        """Records are cropped to the shortest in their batch, so like goes with like."""
        for column in self.data.inputs.values():
            if column.dtype == object:
                return np.array_split(
                    np.argsort([each.size for each in column], kind="stable"), LENGTH_GROUPS
                )
        return [np.arange(len(self.data))]

    def _targets(self, output: OutputSpec, rows: Ints) -> Tensor:
        targets: Floats = self.data.answers[output.name][rows]
        if self.data.labels:
            labels = output.task.targets(self.data.labels[output.name][rows])
            targets = labels + self.settings.distillation_share * (targets - labels)
        return torch.tensor(targets, dtype=torch.float32).view(len(rows), -1, *output.task.mask_shape)

    def _augment(
        self,
        network: VerifierNetwork,
        prepared: list[Tensor],
        targets: list[Tensor],
        generator: torch.Generator,
    ) -> None:
        """In place. Inputs with the same axes move together, and their masks move with them."""
        rigid = not all(output.task.probabilities for output in network.outputs)
        affines: dict[int, Tensor] = {}
        for index, name in enumerate(network.names):
            block, sensor = prepared[index], self.sensors[name]
            usual, is_picture = sensor.channels, bool(sensor.form.axes.space)
            black, white = (
                block.new_tensor((each - usual.centre) / usual.spread) for each in (usual.low, usual.high)
            )
            affine = affines.setdefault(block.ndim, draw_affine(block, sensor.form.axes, rigid, generator))
            outside = black if is_picture else 0
            block = (
                warp(block, affine, "border", "nearest")
                if rigid
                else warp_variously(block - outside, affine) + outside
            )
            share = self.settings.undistorted_share[rigid]
            # A measurement may be read off a signal's size, and the size of a pose is that of space.
            distort(block[int(share * len(block)) :], generator, keep_size=rigid and not is_picture)
            if is_picture:  # a camera's whole numbers have hard limits, and its floats may have
                block[:: 1 + (sensor.dtype.kind == "f")].clamp_(black, white)
            prepared[index] = block
        for index, output in enumerate(network.outputs):
            if output.task.spatial:
                targets[index] = warp(targets[index], affines[targets[index].ndim])


def _rectangular(column: Array, rng: Generator) -> Array:
    if column.dtype != object:
        return column
    shape = np.min([record.shape for record in column], axis=0)

    def crop(record: Array) -> Array:
        start = rng.integers(record.shape - shape + 1)
        return record[tuple(map(slice, start, start + shape))]

    return np.array([crop(record) for record in column])
