"""Trains verifiers of columns: small networks learn what a teacher says of a faulty copy's original."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import OutputSpec
from nightround.stats.arrays import Floats, Ints
from nightround_models.dataset import Dataset
from nightround_models.training.calibration.blending import best_blend
from nightround_models.training.candidates import Candidate, Predictor
from nightround_models.training.distillation.mixup import mixup
from nightround_models.training.distillation.teacher import Teacher
from nightround_models.training.networks.columns import ColumnEncoder, StandardColumns
from nightround_models.training.networks.heads import Link, total_loss
from nightround_models.training.networks.optimiser import Job, optimise
from nightround_models.training.networks.verifier import VerifierNetwork
from nightround_models.training.settings import TrainerSettings
from nightround_models.training.shifts.corruptions import CORRUPTIONS, UNSEEN
from nightround_models.training.shifts.second_opinion import SecondOpinion
from nightround_models.training.shifts.sensors import faulty_streams, record_weights, sensors_of

BATCH = 512
RATE = 6e-3
STREAM_SIZE = 24
SOUND_REPEATS = 2  # so a quarter of an augmented verifier's training set is sound
MOST_VALUES = 60_000_000  # in all faulty copies together
DESIGNS = {  # hidden layers, share of the steps, and whether it sees the faulty copies
    "augmented-network": ((128, 64), 1, True),
    "augmented-deep-network": ((64, 48, 32), 1, True),
    "augmented-small-network": ((24,), 0.4, True),
    "plain-network": ((48,), 0.3, False),
}


def train_table_verifiers(
    train: Dataset,
    reference: Dataset,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    certified: Predictor,
    settings: TrainerSettings,
    rng: Generator,
) -> tuple[list[Candidate], dict[str, SecondOpinion]]:
    if len(train) > settings.most_records:
        train = train[np.sort(rng.choice(len(train), settings.most_records, False, record_weights(train)))]
    columns = ColumnEncoder(inputs, train.inputs, np.hstack([*train.answers.values()]), settings.most_columns)
    features = columns.encode(train.inputs)
    sensors = sensors_of(train, inputs, CORRUPTIONS.keys() - UNSEEN)
    wanted = min(
        (settings.epochs or settings.usual_epochs) * len(train),
        MOST_VALUES // sum(each.values for each in sensors.values()),
    )
    copies = int(np.clip(wanted, *settings.faulty_copies))
    mixed = mixup(
        train, inputs, features.numpy(), copies // settings.copies_per_mixup, settings.mixup_step, rng
    )
    sound = columns.encode(mixed.inputs)

    opinions = {}
    if train.labels:
        labels = {out.name: out.task.targets(train.labels[out.name]) for out in outputs}
        links = Link.each(outputs, labels)
        teacher = Teacher(links, features, _tensors([*labels.values()]), train.subject, settings.folds, rng)
        beliefs, targets = teacher.predict(columns.encode(reference.inputs)), teacher.predict(sound)
        for output, belief, held_out in zip(outputs, beliefs, teacher.held_out, strict=True):
            residual = record_weights(train) @ np.abs(held_out - labels[output.name])
            opinions[output.name] = SecondOpinion(len(np.unique(train.subject)), belief, residual)
        with suppress(Exception):  # a model that refuses a made-up record is left out
            answers = certified(mixed.inputs)
            for output, belief, target in zip(outputs, beliefs, targets, strict=True):
                usable = output.task.well_formed(answers[output.name])
                target[usable] += (
                    _say_of_certified(output, belief, reference) * (answers[output.name] - target)[usable]
                )
    else:
        links, answers = Link.each(outputs, train.answers), certified(mixed.inputs)
        targets = [answers[output.name] for output in outputs]

    rows: list[Ints] = [np.arange(len(sound))] * SOUND_REPEATS
    parts = [sound] * SOUND_REPEATS
    for streams in faulty_streams(mixed, sensors, copies // STREAM_SIZE, STREAM_SIZE, rng):
        rows.append(streams.rows.ravel())
        parts.append(columns.encode(streams.inputs))
    augmented = torch.cat(parts), _tensors([each[np.concatenate(rows)] for each in targets])

    steps = int(np.clip(copies // 40, 400, 2500))
    networks = {
        name: VerifierNetwork(inputs, outputs, links, design[0], columns) for name, design in DESIGNS.items()
    }
    jobs = [
        _job(
            networks[name],
            *(augmented if sees_faults else (sound, _tensors(targets))),
            int(share * steps),
            rng,
        )
        for name, (_, share, sees_faults) in DESIGNS.items()
    ]
    optimise(jobs, "Training the verifiers")
    return [network.export(name) for name, network in networks.items()], opinions


def train_table_stand_in(
    data: Dataset, inputs: Sequence[InputSpec], outputs: Sequence[OutputSpec], rng: Generator
) -> VerifierNetwork:
    """It believes whatever it is fed, as a certified model does."""
    columns = StandardColumns(inputs, data.inputs)
    network = VerifierNetwork(inputs, outputs, Link.each(outputs, data.answers), (64, 32), columns)
    targets = _tensors([data.answers[output.name] for output in outputs])
    optimise([_job(network, columns.encode(data.inputs), targets, 1000, rng)], "Training a stand-in")
    return network


def _say_of_certified(output: OutputSpec, belief: Floats, reference: Dataset) -> float:
    """Its share of the targets, beside the teacher. It is judged on the reference, which it never saw."""
    errors = np.array([belief, reference.answers[output.name]]) - output.task.targets(
        reference.labels[output.name]
    )
    return float(best_blend((errors * record_weights(reference)[:, np.newaxis] ** 0.5).reshape(2, -1))[1])


def _job(
    network: VerifierNetwork, features: Tensor, targets: Sequence[Tensor], steps: int, rng: Generator
) -> Job:
    own = rng.spawn(1)[0]

    def losses() -> Iterator[Tensor]:
        while True:
            rows = torch.tensor(own.integers(len(features), size=BATCH))
            scores, _ = network.scores([features.index_select(0, rows)])
            yield total_loss(network.links, scores, [each[rows] for each in targets]).mean()

    return Job(network, losses(), steps, RATE, 0.05)


def _tensors(arrays: Sequence[Floats]) -> list[Tensor]:
    return [torch.tensor(each, dtype=torch.float32) for each in arrays]
