"""Fits the error estimate to a bundle's verifiers, and measures how far it can be trusted."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from threadpoolctl import threadpool_limits

from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.bundle.specs import OutputSpec
from nightround.estimator import INTERVAL_Z, ErrorModel, Features
from nightround.stats.arrays import Bools, Floats, Ints
from nightround.stats.baseline import UNFAMILIAR_SHARE
from nightround_models.dataset import Dataset, number_in_order
from nightround_models.training.calibration.blending import best_blend
from nightround_models.training.calibration.findings import describe_estimate, describe_verifiers
from nightround_models.training.calibration.noise import fit_noise_slopes
from nightround_models.training.calibration.selection import misses, simulate_alone
from nightround_models.training.candidates import Predictor, is_table
from nightround_models.training.settings import Regularisation, TrainerSettings
from nightround_models.training.shifts.second_opinion import SecondOpinion, cluster_pulls
from nightround_models.training.shifts.sensors import record_weights
from nightround_models.training.shifts.simulation import Shifts, ShiftSimulation

FITTING_STEPS, STEP = 14, 0.6
BLENDING_EFFORT = 0.3  # a few weights need fewer simulated faults than the estimate does


@dataclass(frozen=True)
class Estimator:
    model: ErrorModel
    findings: list[str]
    """What the engineer should know of it, in sentences."""


def fit_estimators(
    reference: Dataset,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    certified: Predictor,
    verifiers: Mapping[str, Predictor],
    assess: Callable[[Inputs], tuple[Floats, Floats]],
    *,
    operations: int,
    opinions: Mapping[str, SecondOpinion],
    settings: TrainerSettings,
) -> list[Estimator]:
    """One for each output.

    `assess` gives the records' standardised channel statistics and their novelty. `operations` is what
    a record costs in all of the models.
    """
    rng = np.random.default_rng([settings.seed, 1])  # other faults than those that chose the verifiers
    regularisation = settings.for_tables if is_table(inputs, outputs) else settings.for_networks
    with threadpool_limits(1):
        simulation = ShiftSimulation(
            reference, inputs, outputs, certified, [*verifiers.values()], operations, settings
        )
        alone = simulate_alone(simulation, opinions, rng, BLENDING_EFFORT)
        channel_stats, novelty = assess(reference.inputs)
        features = [
            _features(shifts, sound[1:], reference, channel_stats, novelty, regularisation, settings)
            for shifts, sound in zip(alone, simulation.sound, strict=True)
        ]
        named = zip(outputs, features, strict=True)
        residuals = {output.name: each.residual_at(channel_stats) for output, each in named}
        opinions = {name: _with_noise(opinion, residuals[name]) for name, opinion in opinions.items()}

        def measure(records: Inputs, answers: Sequence[Floats]) -> list[Floats]:
            stats, novelty = assess(records)
            return [
                np.column_stack([novelty, each.read(output.task, told[0], told[1:], novelty, stats)])
                for output, each, told in zip(outputs, features, answers, strict=True)
            ]

        estimators = []
        for index, shifts in enumerate(simulation.run(measure, opinions, rng, residuals=residuals)):
            model, expected = fit_error_model(
                shifts, features[index], reference, regularisation.steadiness, settings
            )
            findings = [
                *describe_verifiers(
                    list(verifiers), simulation.sound[index], alone[index], shifts, expected, reference
                ),
                *describe_estimate(shifts, shifts.measured[:, 1], expected, reference),
            ]
            prefix = f"{shifts.output.name}: " * (len(outputs) > 1)
            estimators.append(Estimator(model, [prefix + finding for finding in findings]))
    return estimators


def _features(
    alone: Shifts,
    verifiers: Floats,
    reference: Dataset,
    channel_stats: Floats,
    novelty: Floats,
    regularisation: Regularisation,
    settings: TrainerSettings,
) -> Features:
    output, level = alone.output, float(alone.level(alone.loss))
    blend = best_blend(misses(alone, settings.case_mix_weight), regularisation.evenness)
    names = np.array(regularisation.features)
    familiar = max(float(np.quantile(novelty, 0.9)), 1e-9)
    if output.task.probabilities:
        return Features(blend, np.zeros(1), 0.5, familiar, names)
    labels = reference.labels[output.name]
    errors = np.abs(np.tensordot(blend, verifiers, 1) - labels)
    slopes = fit_noise_slopes(channel_stats, errors.mean(axis=1), number_in_order(reference.subject))
    even = Features(blend, np.ones(1), 2 * max(level, output.tolerance), familiar, names, slopes)
    observed = alone.level(output.task.loss(reference.answers[output.name], labels))
    scale = level / max(float(observed), 1e-12) / even.residual_at(channel_stats).mean()
    return replace(even, residual=alone.level(errors) * scale)


def _with_noise(opinion: SecondOpinion, residual: Floats) -> SecondOpinion:
    if residual.ndim == 1:
        return opinion
    return replace(opinion, residual=opinion.residual * residual / (residual.mean(axis=0) + 1e-30))


def fit_error_model(
    shifts: Shifts, features: Features, reference: Dataset, steadiness: float, settings: TrainerSettings
) -> tuple[ErrorModel, Floats]:
    """And each record's expected loss. `shifts` has measured the novelty, and then the features."""
    output, level = shifts.output, float(shifts.level(shifts.loss))
    task, subject = output.task, number_in_order(reference.subject)
    novelty, read = shifts.measured[:, 0], shifts.measured[:, 1:]
    ceiling = task.max_loss if task.probabilities else level + settings.ceiling * max(level, output.tolerance)
    weights = _weights(shifts, read, subject, ceiling, steadiness, settings)
    expected, intercept, floor = _anchored(shifts, read @ weights, ceiling, settings)

    answers, labels = reference.answers[output.name], reference.labels[output.name]
    surprise = task.loss(answers, labels) - expected[shifts.sound]
    by_subject, by_session = (
        np.linalg.norm(cluster_pulls(shifts.weights, surprise, each)) for each in (subject, reference.session)
    )
    # A reference with no mistakes does not show that there are none, so one more subject makes one.
    one_more = (2 * features.unit if not task.spatial else np.abs(surprise).max()) / (subject.max() + 1)
    own_error, growth, unfamiliar = _own_errors(shifts, expected, novelty, settings)
    model = ErrorModel(
        features,
        weights,
        intercept,
        floor,
        ceiling,
        level,
        level_error=float(np.hypot(by_subject, one_more)),
        own_error=own_error,
        own_error_growth=growth,
        own_error_unfamiliar=unfamiliar,
        residual_sd=float(by_session * reference.sessions**0.5),
        chance_error=float(
            record_weights(reference) @ task.loss(answers, np.random.default_rng(0).permutation(labels))
        ),
    )
    return model.sealed(task), expected


def _anchored(
    shifts: Shifts, raw: Floats, ceiling: float, settings: TrainerSettings
) -> tuple[Floats, float, float]:
    """Each record's expected loss, with the intercept and the floor that give the reference its level."""
    level = float(shifts.level(shifts.loss))
    # The higher the floor, the more the alarm can stake on each session.
    lowest = np.quantile(raw[shifts.sound], settings.floor_share) + level - shifts.level(raw)
    floor = float(np.clip(lowest, 0, 0.9 * level))
    intercept = brentq(
        lambda shift: shifts.level(np.clip(raw[shifts.sound] + shift, floor, ceiling)) - level,
        floor - raw.max() - 1e-9,
        ceiling - raw.min(),
    )
    return np.clip(raw + intercept, floor, ceiling), float(intercept), floor


def _weights(
    shifts: Shifts, read: Floats, subject: Ints, ceiling: float, steadiness: float, settings: TrainerSettings
) -> Floats:
    """Those that best follow the change in error from stream to stream, by reweighted Gauss-Newton steps.

    A fault that the verifiers cannot see must not bend the estimate elsewhere, so the loss levels off.
    """
    tolerance, scales = shifts.output.tolerance, shifts.scales(settings.case_mix_weight)
    rise = shifts.changes(shifts.loss)
    rise[shifts.faults] += settings.caution * rise[shifts.faults].clip(0, 2 * tolerance)
    weights = prior = np.eye(read.shape[1])[0]
    for _ in range(FITTING_STEPS):
        expected, _, floor = _anchored(shifts, read @ weights, ceiling, settings)
        # A record at the floor or the ceiling does not answer to the weights, and the level is held.
        free = ((floor < expected) & (expected < ceiling))[:, np.newaxis] + 1e-3
        slopes = free * (read - shifts.level(free * read) / shifts.level(free))
        moves, miss = (
            shifts.changes(slopes) / scales[:, np.newaxis],
            (rise - shifts.changes(expected)) / scales,
        )
        say = 1 / np.hypot(miss, 0.2)
        say[shifts.faults] /= np.hypot(miss[shifts.faults] / settings.hopeless, 1)
        weighted = moves.T * say / len(moves)
        pulls, pull = (
            cluster_pulls(shifts.weights, each[shifts.sound], subject) / tolerance
            for each in (slopes, expected)
        )
        curvature = weighted @ moves + settings.ridge * np.eye(len(prior)) + steadiness * pulls.T @ pulls
        descent = weighted @ miss + settings.ridge * (prior - weights) - steadiness * pulls.T @ pull
        weights = weights + STEP * np.linalg.solve(curvature, descent)
    return np.asarray(weights)


def _own_errors(
    shifts: Shifts, expected: Floats, novelty: Floats, settings: TrainerSettings
) -> tuple[float, float, float]:
    """The standard error on quiet streams, and what a rise and unfamiliar inputs add to it.

    Each is the least that covers nine in ten of the streams concerned.
    """
    level = float(shifts.level(shifts.loss))
    rise, miss = shifts.changes(expected), shifts.changes(expected - shifts.loss)
    paired = shifts.paired(expected - shifts.loss)
    needed = (miss / INTERVAL_Z) ** 2
    needed[shifts.faults] -= paired.var(axis=1) / paired.shape[1]  # the simulated streams are short
    usual = np.quantile(novelty[shifts.sound], 1 - UNFAMILIAR_SHARE)
    unfamiliar = shifts.changes((novelty > usual).astype(float))
    is_high, is_strange = rise > shifts.output.tolerance, unfamiliar > 0.5

    def covering(streams: Bools, unit: Floats) -> float:
        return float(np.quantile(np.append(needed[streams].clip(0) ** 0.5 / unit[streams], 0), 0.9))

    own = math.hypot(covering(~is_high & ~is_strange, np.ones_like(rise)), settings.least_own_error * level)
    needed -= own**2
    return (
        own,
        max(covering(is_high, rise), settings.least_growth),
        max(covering(~is_high & is_strange, unfamiliar), settings.least_unfamiliar * level),
    )
