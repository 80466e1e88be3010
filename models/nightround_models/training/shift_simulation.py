"""Plays the reference to the models under simulated faults and case mixes, where the true error is known.

No verifier was trained on the reference's subjects, nor on some of these kinds of fault.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from nightround.bundle.flatten import flatten
from nightround.bundle.inputs import InputSpec
from nightround.bundle.outputs import well_formed
from nightround.bundle.records import Inputs
from nightround.bundle.runtime import Model
from nightround.bundle.specs import OutputSpec
from nightround.stats.arrays import Array, Floats, Ints
from nightround.stats.estimate import implied_loss
from nightround_models.dataset import Dataset, number_in_order
from nightround_models.training.corruptions import CORRUPTIONS
from nightround_models.training.layout import layouts_of
from nightround_models.training.simulation import Simulator, affordable_records, session_weights

WORK = 6e10  # operations
RECORDS = (600, 50_000)
STREAMS = 400
CASE_MIXES = 150
CASE_MIX_WEIGHT = 3  # every clinic has a case mix of its own, and few have a fault
CLEAR_BIAS = 3.0  # standard errors
REFERENCE_WEIGHT = 0.6  # of a subject of the reference in the level, beside a training subject


@dataclass(frozen=True)
class SecondOpinion:
    """What the training data say about the labels of the reference."""

    subjects: int
    beliefs: dict[str, Floats]
    """By output name, a prediction for each record of the reference."""
    residuals: dict[str, Floats]
    """For each regression, the mean absolute error of such predictions on held-out training subjects."""


@dataclass(frozen=True)
class Rehearsal:
    """Of one output. Arrays hold the reference's records, and then the faulty streams end to end."""

    output: OutputSpec
    certified: Floats
    verifiers: Floats
    novelty: Floats
    loss: Floats
    """The best guess at each record's loss: from its label, and from any second opinion."""
    observed: Floats
    """The loss on each record of the reference, from its label alone."""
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

    def scales(self) -> Floats:
        """The miss that matters on each stream. Where the model is plainly broken, little does."""
        rise, tolerance = np.abs(self.changes(self.loss)), self.output.tolerance
        scales = tolerance + rise / 4 + rise**2 / (40 * tolerance)
        scales[len(self.origin) :] = tolerance / CASE_MIX_WEIGHT
        return np.asarray(scales)


def rehearse(
    reference: Dataset,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    models: Sequence[Model],
    *,
    novelty: Callable[[Inputs], Floats],
    opinion: SecondOpinion | None,
    operations: int,
    rng: Generator,
) -> list[Rehearsal]:
    """`models` are the certified one and then the verifiers, which together take `operations` a record."""
    layouts = layouts_of(reference.inputs, inputs)
    count = int(np.clip(min(affordable_records(layouts, operations, WORK), 50 * len(reference)), *RECORDS))
    size = max(count // STREAMS, int(count**0.5 / 2))

    def ask(records: Inputs) -> dict[str, Floats]:
        answers = [model(records) for model in models]
        return {output.name: np.array([answer[output.name] for answer in answers]) for output in outputs}

    answers, strangeness, origins = [ask(reference.inputs)], [novelty(reference.inputs)], []
    for faulty in Simulator(reference, layouts, CORRUPTIONS).streams(count // size, size, rng):
        answers.append(_mended(ask(faulty.inputs), answers[0], faulty.rows, outputs))
        strangeness.append(novelty(faulty.inputs))
        origins.append(faulty.rows)
    origin = np.concatenate(origins)
    rows = np.concatenate([np.arange(len(reference)), origin])
    weights, channel_stats = session_weights(reference), flatten(reference.inputs, inputs)

    rehearsals = []
    for output in outputs:
        joined = np.concatenate([answer[output.name] for answer in answers], axis=1)
        certified = joined[0]
        loss = output.task.loss(certified, reference.labels[output.name][rows])
        observed = loss[: len(reference)]
        if opinion:
            loss = _with_opinion(loss, certified, rows, reference, output, opinion)
        mixes = _case_mixes(output, weights, channel_stats, certified[: len(reference)], rng)
        rehearsals.append(
            Rehearsal(
                output,
                certified,
                joined[1:],
                np.concatenate(strangeness),
                loss,
                observed,
                weights,
                origin.reshape(-1, size),
                mixes,
            )
        )
    return rehearsals


def cluster_pulls(weights: Floats, values: Floats, cluster: Ints) -> Floats:
    """How far each cluster pulls the weighted mean. Their squares add up to its variance."""
    pulls = np.zeros((cluster.max() + 1, *values.shape[1:]))
    np.add.at(pulls, cluster, (weights * (values - weights @ values).T).T)
    return pulls


def _mended(
    faulty: dict[str, Floats], sound: Mapping[str, Floats], rows: Ints, outputs: Sequence[OutputSpec]
) -> dict[str, Floats]:
    """The device scores no record on which a model gives nonsense, so here it keeps its sound answers."""
    usable = np.all([well_formed(each, output) for output in outputs for each in faulty[output.name]], axis=0)
    return {
        name: np.where(usable[:, np.newaxis], values, sound[name][:, rows]) for name, values in faulty.items()
    }


def _with_opinion(
    loss: Floats, told: Floats, rows: Ints, reference: Dataset, output: OutputSpec, opinion: SecondOpinion
) -> Floats:
    """Blends in the loss that the opinion expects. The level stays within half a tolerance of the labels'."""
    task, belief, sound = output.task, opinion.beliefs[output.name], slice(len(reference))
    residual = opinion.residuals.get(output.name, np.zeros(output.width))
    implied = implied_loss(task, told, belief[rows], residual)
    weights, subject = session_weights(reference), number_in_order(reference.subject)

    def mean_and_variance(values: Floats) -> tuple[float, float]:
        return float(weights @ values), float((cluster_pulls(weights, values, subject) ** 2).sum())

    # A lucky reference flatters the opinion too. What it has not gained, it is merely too weak to see.
    gaps = implied[sound] - loss[sound]
    chance = implied_loss(task, belief, belief, residual) - task.loss(belief, reference.labels[output.name])
    (gap, noise), (bias, bias_noise) = mean_and_variance(gaps), mean_and_variance(gaps - chance)
    clear_bias = max(bias**2 - CLEAR_BIAS**2 * bias_noise, 0)
    worth = opinion.subjects / (REFERENCE_WEIGHT * (subject.max() + 1))
    share = worth / (1 + worth + worth * clear_bias / (noise + 1e-30))
    share = min(share, 0.5 / max(abs(gap) / output.tolerance, 0.5))
    return np.asarray((1 - share) * loss + share * implied)


def _case_mixes(
    output: OutputSpec, weights: Floats, channel_stats: Floats, told: Floats, rng: Generator
) -> Floats:
    """Most clinics differ in an input; some see more of one diagnosis, or more borderline cases."""
    doubt = implied_loss(output.task, told, told, np.zeros(output.width))[:, np.newaxis]
    sources = [channel_stats] * 5 + [told, doubt, doubt]
    return np.array([_tilt(weights, sources[mix % len(sources)], rng) for mix in range(CASE_MIXES)])


def _tilt(weights: Floats, channel_stats: Array, rng: Generator) -> Floats:
    """The weights of a clinic whose patients lie to one side of a random trait."""
    statistic = channel_stats[:, rng.integers(channel_stats.shape[1])]
    known = np.isfinite(statistic)
    centred = np.where(known, statistic - statistic[known].sum() / max(known.sum(), 1), 0)
    slope = rng.choice([-1, 1]) * rng.uniform(0.2, 1.5) / (centred.std() + 1e-12)
    tilted = weights * (1 + 1e-6 + np.tanh(slope * centred))
    return np.asarray(tilted / tilted.sum())
