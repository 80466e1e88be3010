"""Fits the error estimate to a bundle's verifiers, and measures how far it can be trusted."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from threadpoolctl import threadpool_limits

from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.bundle.runtime import Model
from nightround.bundle.specs import OutputSpec
from nightround.stats.arrays import Bools, Floats, Ints
from nightround.stats.estimate import INTERVAL_Z, ErrorModel, Features
from nightround_models.dataset import Dataset, number_in_order
from nightround_models.training.blending import best_blend
from nightround_models.training.findings import describe
from nightround_models.training.selection import verdict_misses
from nightround_models.training.shift_simulation import Rehearsal, SecondOpinion, cluster_pulls, rehearse

RIDGE = 0.03  # the pull towards taking the verifiers at their word
STEADINESS = 14  # the weight of the level's variance, which the alarm must allow for, against the misses
CAUTION = 0.4  # a subtle fault shows only in part, so the fit aims this much above the first two tolerances
HOPELESS = 1.5  # the miss beyond which a fault counts for ever less
FLOOR_SHARE = 0.02
CEILING = 40  # for regression, in tolerances or usual errors above the usual error
UNFAMILIAR_QUANTILE = 0.99
# Real faults and clinics differ from the simulated ones, so the estimator's own errors are at least:
LEAST_OWN_ERROR = 0.07  # of the usual error
LEAST_GROWTH = 0.2  # of the rise
LEAST_UNFAMILIAR = 0.15  # of the usual error


@dataclass(frozen=True)
class Estimator:
    model: ErrorModel
    findings: list[str]
    """What the engineer should know of it, in sentences."""


def fit_estimators(
    reference: Dataset,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    certified: Model,
    verifiers: Mapping[str, Model],
    novelty: Callable[[Inputs], Floats],
    *,
    operations: int,
    opinion: SecondOpinion | None = None,
    seed: int = 0,
) -> list[Estimator]:
    """One for each output. `operations` is what a record costs in all of the models."""
    rng = np.random.default_rng([seed, 1])  # other faults than those that chose the verifiers
    models, estimators = [certified, *verifiers.values()], []
    with threadpool_limits(1):
        for rehearsal in rehearse(
            reference,
            inputs,
            outputs,
            models,
            novelty=novelty,
            opinion=opinion,
            operations=operations,
            rng=rng,
        ):
            model = fit_error_model(rehearsal, reference)
            labels = reference.labels[rehearsal.output.name]
            findings = describe(rehearsal, model, labels, list(verifiers), name_output=len(outputs) > 1)
            estimators.append(Estimator(model.sealed(rehearsal.output.task), findings))
    return estimators


def fit_error_model(rehearsal: Rehearsal, reference: Dataset) -> ErrorModel:
    output, level = rehearsal.output, float(rehearsal.level(rehearsal.loss))
    subject = number_in_order(reference.subject)
    features = _signs(rehearsal, reference, level)
    read = features.read(output.task, rehearsal.certified, rehearsal.verifiers, rehearsal.novelty, np.empty(0))
    weights = _weights(rehearsal, read, subject)
    raw = read @ weights

    # The higher the floor, the more the alarm can stake on each session.
    lowest = np.quantile(raw[rehearsal.sound], FLOOR_SHARE) + level - rehearsal.level(raw)
    floor = float(np.clip(lowest, 0, 0.9 * level))
    ceiling = level + CEILING * max(level, output.tolerance) if output.kind == "regression" else 1.0
    intercept = brentq(
        lambda shift: rehearsal.level(np.clip(raw[rehearsal.sound] + shift, floor, ceiling)) - level,
        floor - raw.max() - 1e-9,
        ceiling - raw.min(),
    )
    expected = np.clip(raw + intercept, floor, ceiling)

    surprise = rehearsal.observed - expected[rehearsal.sound]
    # A reference with no mistakes does not show that there are none, so one more subject makes one.
    one_more = 2 * features.unit / (subject.max() + 1)
    own_error, growth, unfamiliar = _own_errors(rehearsal, expected, level)
    return ErrorModel(
        features,
        weights,
        float(intercept),
        floor,
        ceiling,
        level,
        level_error=float(
            np.hypot(np.linalg.norm(cluster_pulls(rehearsal.weights, surprise, subject)), one_more)
        ),
        own_error=own_error,
        own_error_growth=growth,
        own_error_unfamiliar=unfamiliar,
        residual_sd=float(
            np.linalg.norm(cluster_pulls(rehearsal.weights, surprise, reference.session))
            * reference.sessions**0.5
        ),
    )


def _signs(rehearsal: Rehearsal, reference: Dataset, level: float) -> Features:
    output = rehearsal.output
    blend = best_blend(verdict_misses(rehearsal))
    familiar = max(float(np.quantile(rehearsal.novelty[rehearsal.sound], 0.9)), 1e-9)
    if output.kind != "regression":
        return Features(blend, np.zeros(output.width), 0.5, familiar)
    consensus = np.tensordot(blend, rehearsal.verifiers[:, rehearsal.sound], 1)
    residual = rehearsal.level(np.abs(consensus - reference.labels[output.name]))
    scale = level / max(float(rehearsal.level(rehearsal.observed)), 1e-12)
    return Features(blend, residual * scale, 2 * max(level, output.tolerance), familiar)


def _weights(rehearsal: Rehearsal, read: Floats, subject: Ints) -> Floats:
    """Those that best follow the change in error from stream to stream.

    A fault that the verifiers cannot see must not bend the estimate elsewhere, so the loss levels off.
    """
    tolerance, scales = rehearsal.output.tolerance, rehearsal.scales()
    rise = rehearsal.changes(rehearsal.loss)
    rise[rehearsal.faults] += CAUTION * rise[rehearsal.faults].clip(0, 2 * tolerance)
    moves, wanted = rehearsal.changes(read) / scales[:, np.newaxis], rise / scales
    pulls = cluster_pulls(rehearsal.weights, read[rehearsal.sound], subject) / tolerance
    penalty = RIDGE * np.eye(read.shape[1]) + STEADINESS * pulls.T @ pulls
    weights = prior = np.eye(read.shape[1])[0]
    for _ in range(10):
        miss = wanted - moves @ weights
        say = 1 / np.hypot(miss, 0.2)
        say[rehearsal.faults] /= np.hypot(miss[rehearsal.faults] / HOPELESS, 1)
        weighted = moves.T * say / len(moves)
        weights = np.linalg.solve(weighted @ moves + penalty, weighted @ wanted + RIDGE * prior)
    return np.asarray(weights)


def _own_errors(rehearsal: Rehearsal, expected: Floats, level: float) -> tuple[float, float, float]:
    """The standard error on quiet streams, and what a rise and unfamiliar inputs add to it.

    Each is the least that covers nine in ten of the streams concerned.
    """
    rise, miss = rehearsal.changes(expected), rehearsal.changes(expected - rehearsal.loss)
    paired = rehearsal.paired(expected - rehearsal.loss)
    needed = (miss / INTERVAL_Z) ** 2
    needed[rehearsal.faults] -= paired.var(axis=1) / paired.shape[1]  # the simulated streams are short
    usual = np.quantile(rehearsal.novelty[rehearsal.sound], UNFAMILIAR_QUANTILE)
    unfamiliar = rehearsal.changes((rehearsal.novelty > usual).astype(float))
    is_high, is_strange = rise > rehearsal.output.tolerance, unfamiliar > 0.5

    def covering(streams: Bools, unit: Floats) -> float:
        return float(np.quantile(np.append(needed[streams].clip(0) ** 0.5 / unit[streams], 0), 0.9))

    own = math.hypot(covering(~is_high & ~is_strange, np.ones_like(rise)), LEAST_OWN_ERROR * level)
    needed -= own**2
    return (
        own,
        max(covering(is_high, rise), LEAST_GROWTH),
        max(covering(~is_high & is_strange, unfamiliar), LEAST_UNFAMILIAR * level),
    )
