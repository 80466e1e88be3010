"""Plays the reference to the models under simulated faults and case mixes, where the true error is known.

No verifier was trained on the reference's subjects, nor on some of these kinds of fault.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from nightround.bundle import records
from nightround.bundle.flatten import flatten
from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.bundle.specs import OutputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Array, Floats, Ints
from nightround_models import progress
from nightround_models.dataset import Dataset
from nightround_models.training.candidates import Predictor
from nightround_models.training.settings import TrainerSettings
from nightround_models.training.shifts.case_mix import case_mixes
from nightround_models.training.shifts.second_opinion import SecondOpinion
from nightround_models.training.shifts.sensors import (
    FaultyStreams,
    faulty_streams,
    record_weights,
    sensors_of,
)

OPERATIONS_PER_VALUE = 600  # to corrupt it and to measure its statistics, in numpy

Measure: TypeAlias = Callable[[Inputs, Sequence[Floats]], Sequence[Floats]]
"""For each output, from predictions (the certified model and then each verifier, records, width) to the
few values (records, k) that are worth keeping. Masks are too large to keep."""


@dataclass(frozen=True)
class Shifts:
    """Of one output. Arrays hold the reference's records, and then the faulty streams end to end."""

    output: OutputSpec
    measured: Floats
    loss: Floats
    """The best guess at each record's loss: from its label, and from any second opinion."""
    weights: Floats
    """Of the reference's records."""
    origin: Ints
    """(streams, records): the reference's record that each faulty one was made from."""
    mixes: Floats
    """(case mixes, reference's records): other weights."""

    @property
    def sound(self) -> slice:
        return slice(len(self.weights))

    @property
    def faults(self) -> slice:
        """Of the streams in `changes`."""
        return slice(len(self.origin))

    def level(self, values: Floats) -> Floats:
        """The mean on the reference of values given per record."""
        return np.asarray(self.weights @ values[self.sound])

    def changes(self, values: Floats) -> Floats:
        """How far that mean moves in each faulty stream, and then under each case mix."""
        return np.concatenate(
            [self.paired(values).mean(axis=1), (self.mixes - self.weights) @ values[self.sound]]
        )

    def paired(self, values: Floats) -> Floats:
        """(streams, records, ...): what its fault did to each record's value."""
        faulty = values[len(self.weights) :].reshape(*self.origin.shape, *values.shape[1:])
        return np.asarray(faulty - values[self.origin])

    def scales(self, case_mix_weight: float) -> Floats:
        """The miss that matters on each stream. Where the model is plainly broken, little does."""
        rise, tolerance = np.abs(self.changes(self.loss)), self.output.tolerance
        scales = tolerance + rise / 4 + rise**2 / (40 * tolerance)
        scales[len(self.origin) :] = tolerance / case_mix_weight
        return np.asarray(scales)


class ShiftSimulation:
    def __init__(
        self,
        reference: Dataset,
        inputs: Sequence[InputSpec],
        outputs: Sequence[OutputSpec],
        certified: Predictor,
        verifiers: Sequence[Predictor],
        operations: int,
        settings: TrainerSettings,
    ) -> None:
        """`operations` is what a record costs in all of the models."""
        self.reference, self.outputs, self.settings = reference, outputs, settings
        self._models, self._sensors = [certified, *verifiers], sensors_of(reference, inputs)
        self._flat = flatten(reference.inputs, inputs)
        self.sound = self._stack([reference.answers, *(each(reference.inputs) for each in verifiers)])
        """For each output, every model's predictions on the reference."""
        values = sum(each.values for each in self._sensors.values()) + sum(each.width for each in outputs)
        affordable = settings.simulation_work / (operations + OPERATIONS_PER_VALUE * values)
        self._records = np.clip(min(affordable, 50 * len(reference)), *settings.simulated_records)

    def run(
        self,
        measure: Measure,
        opinions: Mapping[str, SecondOpinion],
        rng: Generator,
        effort: float = 1,
        residuals: Mapping[str, Floats] = {},
    ) -> list[Shifts]:
        """`residuals` say, by output, which of the reference's measurements are the noisy ones."""
        reference, count = self.reference, int(self._records * effort)
        size = max(count // self.settings.streams, int(count**0.5 / 2))
        shares = {
            out.name: opinions[out.name].share(out, reference, self.settings.reference_weight)
            for out in self.outputs
            if out.name in opinions
        }

        def table(
            inputs: Inputs, answers: Sequence[Floats], rows: Ints, labels: Mapping[str, Array]
        ) -> list[Floats]:
            """For each output, a row per record: its loss, and then what was measured."""
            tables = []
            for output, told, measured in zip(self.outputs, answers, measure(inputs, answers), strict=True):
                loss = output.task.loss(told[0], labels[output.name])
                if output.name in shares:
                    loss += shares[output.name] * (
                        opinions[output.name].implied_loss(output, told[0], rows) - loss
                    )
                tables.append(np.column_stack([loss, measured]))
            return tables

        parts, origins = (
            [table(reference.inputs, self.sound, np.arange(len(reference)), reference.labels)],
            [],
        )
        with progress.bar("Simulating faults", count // size, "stream") as done, np.errstate(all="ignore"):
            for streams in faulty_streams(reference, self._sensors, count // size, size, rng):
                for accepted, answers in self._answered(streams):
                    rows = accepted.rows.ravel()
                    found = table(accepted.inputs, answers, rows, self._labels(accepted))
                    # The device scores no record on which a model gives nonsense, so here it stays sound.
                    formed = [
                        out.task.well_formed(one)
                        for out, each in zip(self.outputs, answers, strict=True)
                        for one in each
                    ]
                    usable = np.all([*formed, *(np.isfinite(each).all(axis=1) for each in found)], axis=0)[
                        :, np.newaxis
                    ]
                    parts.append(
                        [np.where(usable, new, old[rows]) for new, old in zip(found, parts[0], strict=True)]
                    )
                    origins.append(accepted.rows)
                done.update(len(streams.rows))
        if not origins:
            raise NightroundError("The models refused every simulated fault, so no estimate can be fitted.")

        weights, shifts = record_weights(reference), []
        for output, sound, tables in zip(self.outputs, self.sound, zip(*parts, strict=True), strict=True):
            joined = np.concatenate(tables)
            residual = residuals.get(output.name, np.zeros(1))
            mixes = case_mixes(
                output.task, weights, self._flat, sound[0], residual, self.settings.case_mixes, rng
            )
            shifts.append(
                Shifts(output, joined[:, 1:], joined[:, 0], weights, np.concatenate(origins), mixes)
            )
        return shifts

    def _stack(self, answers: Sequence[Mapping[str, Floats]]) -> list[Floats]:
        return [np.array([answer[output.name] for answer in answers]) for output in self.outputs]

    def _answered(self, streams: FaultyStreams) -> Iterator[tuple[FaultyStreams, list[Floats]]]:
        """Leaves out a stream that a model refuses, as for an unknown code: the device reports that."""
        try:
            answers = self._stack([model(streams.inputs) for model in self._models])
        except Exception:  # a model's errors share no narrower base
            size = streams.rows.shape[1]
            for index, fault in enumerate(streams.faults if len(streams.faults) > 1 else ()):
                inputs = records.take(streams.inputs, slice(index * size, (index + 1) * size))
                yield from self._answered(FaultyStreams(streams.rows[[index]], inputs, [fault]))
        else:
            yield streams, answers

    def _labels(self, streams: FaultyStreams) -> dict[str, Array]:
        labels = records.take(self.reference.labels, streams.rows.ravel())
        for output in self.outputs:
            if output.task.spatial:
                masks = labels[output.name].reshape(*streams.rows.shape, -1, *output.task.mask_shape)
                for stream, fault in zip(masks, streams.faults, strict=True):
                    stream[:] = fault.movement(stream) if fault.movement else stream
        return labels
