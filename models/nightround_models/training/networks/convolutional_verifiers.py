"""Trains verifiers of signals, images, volumes, video and poses, on distorted copies of the training data."""

import math
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_lowercase

import numpy as np
import torch
from numpy.random import Generator
from torch.utils.flop_counter import FlopCounterMode

from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import OutputSpec
from nightround.errors import NightroundError
from nightround_models.dataset import Dataset
from nightround_models.training.candidates import Candidate
from nightround_models.training.networks.backbone import Backbone
from nightround_models.training.networks.columns import ColumnEncoder, StandardColumns
from nightround_models.training.networks.convolution import CONVOLUTIONS, ConvolutionalEncoder, Standardise
from nightround_models.training.networks.heads import Link
from nightround_models.training.networks.optimiser import Job, optimise
from nightround_models.training.networks.training_set import TrainingSet
from nightround_models.training.networks.verifier import VerifierNetwork
from nightround_models.training.operations import OPERATIONS_PER_MILLISECOND
from nightround_models.training.settings import TrainerSettings
from nightround_models.training.shifts.corruptions import CORRUPTIONS, UNSEEN
from nightround_models.training.shifts.sensors import sensors_of

WIDTHS = (32, 24, 20, 16, 12, 8, 4)
HIDDEN = (64,)
NETWORK_OPERATIONS_PER_VALUE = (200, 16_000)  # the larger the input, the larger the network that it is worth
TRAINING_OPERATIONS_PER_VALUE = 1500  # to distort it, and to carry it through the first layers
FEWEST_STEPS = 200
STAND_IN_EFFORT = 0.2  # clean records are learnt sooner than distorted ones


def train_convolutional_verifiers(
    train: Dataset,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    settings: TrainerSettings,
    rng: Generator,
) -> list[Candidate]:
    columns = None
    if flat := [spec for spec in inputs if not spec.form.axes.extent]:
        findings = [
            train.answers[out.name].reshape(len(train), out.task.parts, -1).mean(2) for out in outputs
        ]
        columns = ColumnEncoder(flat, train.inputs, np.hstack(findings), settings.most_columns)
    training_set = TrainingSet(
        train, sensors_of(train, inputs, CORRUPTIONS.keys() - UNSEEN), settings, augmented=True
    )
    count = 1 if settings.backbone else settings.networks
    # Streaming through memory takes about a third of a small network's time.
    budget = (settings.milliseconds or math.inf) * OPERATIONS_PER_MILLISECOND / count / 1.5
    designs = [_design(training_set, inputs, outputs, columns, budget) for _ in range(count)]
    optimise(
        [_job(*each, training_set, rng) for each in designs], "Training the verifiers", side_by_side=True
    )
    return [
        network.export(f"convolutional-{letter}")
        for letter, (network, _) in zip(ascii_lowercase, designs, strict=False)
    ]


def train_convolutional_stand_in(
    data: Dataset,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    settings: TrainerSettings,
    rng: Generator,
) -> VerifierNetwork:
    """It never sees a distortion, so it is as brittle as a certified model."""
    flat = [spec for spec in inputs if not spec.form.axes.extent]
    columns = StandardColumns(flat, data.inputs) if flat else None
    training_set = TrainingSet(
        data, sensors_of(data, inputs), replace(settings, backbone=None), augmented=False
    )
    network, operations = _design(training_set, inputs, outputs, columns, math.inf)
    optimise([_job(network, operations, training_set, rng)], "Training a stand-in")
    return network


def _design(
    training_set: TrainingSet,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    columns: StandardColumns | None,
    budget: float,
) -> tuple[VerifierNetwork, int]:
    """The widest network that is worth its training and fits the budget, and its operations per record."""
    settings, sensors = training_set.settings, training_set.sensors
    if any(len(sensor.extent) > max(CONVOLUTIONS) for sensor in sensors.values()):
        raise NightroundError(
            "Verifiers are trained for at most three axes of time and space. "
            "Give the recipe your own `verifiers`."
        )
    standardisers = {name: Standardise(sensor) for name, sensor in sensors.items() if sensor.extent}
    pretrained = {}
    if settings.backbone and standardisers:
        largest = max(standardisers, key=lambda name: sensors[name].values)
        pretrained[largest] = Backbone(settings.backbone, standardisers[largest])
    links = Link.each(outputs, training_set.data.answers)
    example = training_set.blocks(np.zeros(2, int), np.random.default_rng(0))
    least, most = np.multiply(NETWORK_OPERATIONS_PER_VALUE, training_set.values)
    most = min(budget, np.clip(settings.network_operations, least, most))
    for width in WIDTHS:
        encoders = {
            name: (first, pretrained.get(name) or ConvolutionalEncoder(first, width))
            for name, first in standardisers.items()
        }
        network = VerifierNetwork(inputs, outputs, links, HIDDEN, columns, encoders)
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            network.eval().scores(network.prepare(example))
        operations = counter.get_total_flops() // 4  # two records, and two flops to a multiply-add
        if operations <= most or pretrained:
            break
    return network, operations


def _job(network: VerifierNetwork, operations: int, training_set: TrainingSet, rng: Generator) -> Job:
    settings, batch, on_gpu = training_set.settings, training_set.batch, torch.cuda.is_available()
    effort = 1 if training_set.augmented else STAND_IN_EFFORT
    steps = effort * (settings.epochs or settings.usual_epochs) * len(training_set.data) / batch
    if not settings.epochs:
        work = effort * settings.training_work * (settings.gpu_speedup if on_gpu else 1)
        per_step = batch * (3 * operations + TRAINING_OPERATIONS_PER_VALUE * training_set.values)
        steps = min(max(steps, FEWEST_STEPS), work / per_step)
    device = torch.device("cuda" if on_gpu else "cpu")
    return Job(
        network,
        training_set.losses(network.to(device), rng.spawn(1)[0], device),
        math.ceil(steps),
        settings.learning_rate,
        settings.weight_decay,
        lambda name: settings.backbone_rate if ".pretrained." in name else 1.0,
    )
