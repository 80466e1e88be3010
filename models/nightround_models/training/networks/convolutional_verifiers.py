"""Trains verifiers of signals, images, volumes, video and poses, on distorted copies of the training data."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import OutputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Array, Floats, Ints
from nightround_models.dataset import Dataset
from nightround_models.training.candidates import Candidate
from nightround_models.training.networks.augmentation import distort, draw_affine, warp
from nightround_models.training.networks.backbone import Backbone
from nightround_models.training.networks.columns import ColumnEncoder, StandardColumns
from nightround_models.training.networks.convolution import CONVOLUTIONS, ConvolutionalEncoder, Standardise
from nightround_models.training.networks.heads import Link, total_loss
from nightround_models.training.networks.optimiser import Job, optimise
from nightround_models.training.networks.verifier import VerifierNetwork
from nightround_models.training.operations import OPERATIONS_PER_MILLISECOND
from nightround_models.training.settings import TrainerSettings
from nightround_models.training.shifts.sensors import Sensor, record_weights, sensors_of

WIDTHS = (32, 24, 20, 16, 12, 8, 4)
HIDDEN = (64,)
OPERATIONS_PER_VALUE = 1500  # to distort it, and to carry it through the first layers
FEWEST_STEPS = 200
PADDINGS = ("zeros", "border", "reflection")


@dataclass(frozen=True)
class TrainingSet:
    data: Dataset
    inputs: Sequence[InputSpec]
    outputs: Sequence[OutputSpec]
    distillation_share: float
    sensors: Mapping[str, Sensor]
    columns: StandardColumns | None

    @property
    def values(self) -> int:
        return sum(sensor.values for sensor in self.sensors.values())

    def targets(self, output: OutputSpec, rows: Ints) -> Floats:
        answers, share = self.data.answers[output.name][rows], self.distillation_share
        if share == 1:
            return answers
        return np.asarray(
            share * answers + (1 - share) * output.task.targets(self.data.labels[output.name][rows])
        )

    def blocks(self, rows: Ints, rng: Generator, device: torch.device) -> dict[str, Tensor]:
        return {
            name: torch.tensor(_rectangular(column, rng), device=device)
            for name, column in records.take(self.data.inputs, rows).items()
        }


def train_convolutional_verifiers(
    train: Dataset,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    settings: TrainerSettings,
    rng: Generator,
) -> list[Candidate]:
    flat = [spec for spec in inputs if not spec.form.axes.extent]
    columns = None
    if flat:
        findings = np.hstack(
            [train.answers[out.name].reshape(len(train), out.task.parts, -1).mean(2) for out in outputs]
        )
        columns = ColumnEncoder(flat, train.inputs, findings, settings.most_columns)
    share = settings.distillation_share if train.labels else 1
    training_set = TrainingSet(train, inputs, outputs, share, sensors_of(train.inputs, inputs), columns)
    networks = _train(training_set, 1 if settings.backbone else settings.networks, settings, rng)
    return [
        network.export(f"augmented-network-{letter}")
        for letter, network in zip("abcdef", networks, strict=False)
    ]


def train_convolutional_stand_in(
    data: Dataset, inputs: Sequence[InputSpec], outputs: Sequence[OutputSpec], rng: Generator
) -> VerifierNetwork:
    """It never sees a distortion, so it is as brittle as a certified model."""
    flat = [spec for spec in inputs if not spec.form.axes.extent]
    columns = StandardColumns(flat, data.inputs) if flat else None
    training_set = TrainingSet(data, inputs, outputs, 1, sensors_of(data.inputs, inputs), columns)
    return _train(training_set, 1, TrainerSettings(), rng, robust=False)[0]


def _train(
    training_set: TrainingSet, count: int, settings: TrainerSettings, rng: Generator, robust: bool = True
) -> list[VerifierNetwork]:
    # Streaming through memory takes about a third of a small network's time.
    operations = (settings.milliseconds or math.inf) * OPERATIONS_PER_MILLISECOND / count / 1.5
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    networks, jobs = [], []
    for stream in rng.spawn(count):
        network, cost = _design(training_set, operations, settings, rng)
        work = settings.training_work * (settings.gpu_speedup if device.type == "cuda" else 1)
        affordable = work / (3 * cost + OPERATIONS_PER_VALUE * training_set.values)
        seen = len(training_set.data) * (settings.epochs or settings.usual_epochs)
        if not settings.epochs:
            seen = int(min(seen, affordable) / (1 if robust else 5))
        batch = int(np.clip(settings.values_at_a_time // (4 * training_set.values), 8, settings.batch))
        steps = max(seen // batch, 1 if settings.epochs else min(FEWEST_STEPS, math.ceil(affordable / batch)))
        losses = _losses(network.to(device), training_set, batch, settings, stream, device, robust)
        networks.append(network)
        jobs.append(
            Job(
                network,
                losses,
                steps,
                settings.learning_rate,
                settings.weight_decay,
                lambda name: settings.backbone_rate if ".pretrained." in name else 1.0,
            )
        )
    optimise(jobs, "Training the verifiers" if robust else "Training a stand-in", side_by_side=True)
    return networks


def _design(
    training_set: TrainingSet, operations: float, settings: TrainerSettings, rng: Generator
) -> tuple[VerifierNetwork, int]:
    """The widest network that is worth its training and fits the budget, and its operations per record."""
    extended = {name: sensor for name, sensor in training_set.sensors.items() if sensor.extent}
    if any(len(sensor.extent) not in CONVOLUTIONS for sensor in extended.values()):
        raise NightroundError(
            "Verifiers are trained for at most three axes of time and space. "
            "Give the recipe your own `verifiers`."
        )
    largest = max(extended, key=lambda name: extended[name].values, default=None)
    most = min(operations, max(settings.network_operations, 200 * training_set.values))
    for width in WIDTHS:
        encoders: dict[str, tuple[Standardise, ConvolutionalEncoder | Backbone]] = {}
        for name, sensor in extended.items():
            first = Standardise(sensor)
            pretrained = settings.backbone if name == largest else None
            encoders[name] = (
                first,
                Backbone(pretrained, first) if pretrained else ConvolutionalEncoder(first, width),
            )
        links = Link.each(training_set.outputs, training_set.data.answers)
        network = VerifierNetwork(
            training_set.inputs, training_set.outputs, links, HIDDEN, training_set.columns, encoders
        )
        example = training_set.blocks(np.zeros(2, int), rng, torch.device("cpu"))
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            network.eval().scores(network.prepare(example))
        cost = counter.get_total_flops() // 4
        if cost <= most or settings.backbone:
            break
    return network, cost


def _losses(
    network: VerifierNetwork,
    training_set: TrainingSet,
    batch: int,
    settings: TrainerSettings,
    rng: Generator,
    device: torch.device,
    robust: bool,
) -> Iterator[Tensor]:
    """Several batches are distorted at once, which costs less than one by one."""
    generator = torch.Generator(device).manual_seed(int(rng.integers(2**31)))
    batches = int(np.clip(settings.values_at_a_time // (batch * training_set.values), 1, 32))
    lengths = [
        [record.size for record in column]
        for column in training_set.data.inputs.values()
        if column.dtype == object
    ]
    weights = record_weights(training_set.data)
    # Records that differ in length are cropped to the shortest in their batch, so like goes with like.
    groups = (
        np.array_split(np.argsort(lengths[0], kind="stable"), min(4, len(weights)))
        if lengths
        else [np.arange(len(weights))]
    )
    batches = min(batches, 4) if lengths else batches
    shares = [weights[group].sum() for group in groups]
    while True:
        group = groups[rng.choice(len(groups), p=shares)]
        rows = rng.choice(group, batches * batch, p=weights[group] / weights[group].sum())
        blocks = training_set.blocks(rows, rng, device)
        targets = [
            torch.tensor(training_set.targets(out, rows), dtype=torch.float32, device=device).view(
                len(rows), -1, *out.task.mask_shape
            )
            for out in training_set.outputs
        ]
        if robust and training_set.columns:
            for spec in training_set.columns.specs:
                struck = rng.permutation(len(rows))[: len(rows) // 4]
                fault = training_set.sensors[spec.name].draw_fault(rng)
                blocks[spec.name][struck] = torch.tensor(
                    fault.apply(training_set.data.inputs[spec.name][rows[struck]]), device=device
                )
        prepared = network.prepare(blocks)
        if robust:
            _augment(network, training_set, prepared, targets, settings, rng, generator)
        for part in torch.randperm(len(rows), generator=generator, device=device).view(batches, batch):
            scores, _ = network.scores([each[part] for each in prepared])
            yield total_loss(network.links, scores, [each[part] for each in targets]).mean()


def _augment(
    network: VerifierNetwork,
    training_set: TrainingSet,
    prepared: list[Tensor],
    targets: list[Tensor],
    settings: TrainerSettings,
    rng: Generator,
    generator: torch.Generator,
) -> None:
    """In place. Inputs with the same axes move together, and their masks move with them."""
    rigid = not all(output.task.probabilities for output in training_set.outputs)
    affines: dict[int, Tensor] = {}
    for index, name in enumerate(network.names):
        block, sensor = prepared[index], training_set.sensors[name]
        affine = affines.setdefault(block.ndim, draw_affine(block, sensor.form.axes, rigid, generator))
        usual = sensor.channels
        low, high = (
            torch.tensor((each - usual.centre) / usual.spread, device=block.device)
            for each in (usual.low, usual.high)
        )
        outside = low if sensor.form.axes.space else 0  # beyond a picture's edge it is black
        parts = zip(
            (block - outside).tensor_split(3), affine.tensor_split(3), rng.permutation(PADDINGS), strict=True
        )
        block = (
            torch.cat(
                [warp(part, moves, "border" if rigid else str(padding)) for part, moves, padding in parts]
            )
            + outside
        )
        distort(block[int(settings.undistorted_share * len(block)) :], settings.distortion_rate, generator)
        if sensor.form.axes.space:
            clipped = block[int(sensor.dtype.kind == "f") :: 1 + (sensor.dtype.kind == "f")]
            clipped.clamp_(low, high)
        prepared[index] = block
    for index, output in enumerate(training_set.outputs):
        if output.task.spatial:
            targets[index] = warp(targets[index], affines[targets[index].ndim])


def _rectangular(column: Array, rng: Generator) -> Array:
    if column.dtype != object:
        return column
    shape = np.min([record.shape for record in column], axis=0)
    starts = [rng.integers(record.shape - shape + 1) for record in column]
    return np.array(
        [
            record[tuple(map(slice, start, start + shape))]
            for record, start in zip(column, starts, strict=True)
        ]
    )
