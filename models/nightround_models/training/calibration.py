"""Fits the error estimate to a bundle's verifiers, and measures how far it can be trusted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from threadpoolctl import threadpool_limits

from nightround.bundle.records import Inputs
from nightround.bundle.runtime import Model
from nightround.bundle.specs import InputSpec, OutputSpec
from nightround.stats.arrays import Floats
from nightround.stats.estimate import INTERVAL_Z, ErrorModel, Signs
from nightround_models.dataset import Dataset, number_in_order
from nightround_models.training.blending import best_blend
from nightround_models.training.findings import describe
from nightround_models.training.rehearsal import Rehearsal, SecondOpinion, rehearse
from nightround_models.training.selection import verdict_misses

RIDGE = 0.1  # the pull towards taking the verifiers at their word
FLOOR_SHARE = 0.02
CEILING = 40  # for regression, in tolerances or usual errors above the usual error
# Real faults and clinics differ from the simulated ones, so the estimator's own error is at least:
LEAST_OWN_ERROR = 0.05  # of the usual error
LEAST_GROWTH = 0.12  # of the rise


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
            estimators.append(Estimator(model, findings))
    return estimators


def fit_error_model(rehearsal: Rehearsal, reference: Dataset) -> ErrorModel:
    output, level = rehearsal.output, float(rehearsal.level(rehearsal.loss))
    signs = _signs(rehearsal, reference, level)
    read = signs.read(output.task, rehearsal.certified, rehearsal.verifiers, rehearsal.novelty)
    weights = _weights(rehearsal, read)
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
    own_error, growth = _own_error(rehearsal, expected, level)
    return ErrorModel(
        signs,
        weights,
        float(intercept),
        floor,
        ceiling,
        level,
        level_error=_level_error(rehearsal, reference, surprise, signs.unit),
        own_error=own_error,
        own_error_growth=growth,
        luck=float(np.sqrt(np.mean(np.bincount(reference.session, rehearsal.weights * surprise) ** 2)))
        * reference.sessions,
    )


def _signs(rehearsal: Rehearsal, reference: Dataset, level: float) -> Signs:
    output = rehearsal.output
    blend = best_blend(verdict_misses(rehearsal))
    familiar = max(float(np.quantile(rehearsal.novelty[rehearsal.sound], 0.9)), 1e-9)
    if output.kind != "regression":
        return Signs(blend, np.zeros(output.width), 0.5, familiar)
    consensus = np.tensordot(blend, rehearsal.verifiers[:, rehearsal.sound], 1)
    residual = rehearsal.level(np.abs(consensus - reference.labels[output.name]))
    scale = level / max(rehearsal.level(rehearsal.observed), 1e-12)
    return Signs(blend, residual * scale, 2 * max(level, output.tolerance), familiar)


def _weights(rehearsal: Rehearsal, read: Floats) -> Floats:
    """Those that best follow the change in error from stream to stream, by least absolute misses."""
    prior, scales = np.eye(read.shape[1])[0], rehearsal.scales()
    moves = rehearsal.changes(read) / scales[:, np.newaxis]
    wanted = rehearsal.changes(rehearsal.loss) / scales - moves @ prior
    correction = np.zeros_like(prior)
    for _ in range(10):
        weighted = moves.T / np.hypot(wanted - moves @ correction, 0.2) / len(moves)
        correction = np.linalg.solve(weighted @ moves + RIDGE * np.eye(len(prior)), weighted @ wanted)
    return np.asarray(prior + correction)


def _level_error(rehearsal: Rehearsal, reference: Dataset, surprise: Floats, unit: float) -> float:
    """A reference with no mistakes does not show that there are none, so one more subject makes one."""
    by_subject = np.bincount(number_in_order(reference.subject), rehearsal.weights * surprise)
    variance = len(by_subject) * by_subject.var() + (2 * unit / len(by_subject)) ** 2
    return float(np.sqrt(rehearsal.trust * variance))


def _own_error(rehearsal: Rehearsal, expected: Floats, level: float) -> tuple[float, float]:
    """The standard errors that cover nine streams in ten, both where the estimate stays low and where not."""
    rise, miss = rehearsal.changes(expected), rehearsal.changes(expected - rehearsal.loss)
    paired = rehearsal.paired(expected - rehearsal.loss)
    noise = np.pad(paired.var(axis=1) / paired.shape[1], (0, len(rehearsal.mixes)))
    needed = np.maximum((miss / INTERVAL_Z) ** 2 - noise, 0)
    is_low = rise <= max(rehearsal.output.tolerance, np.quantile(rise, 0.1))
    own = float(np.hypot(np.quantile(needed[is_low], 0.9) ** 0.5, LEAST_OWN_ERROR * level))
    growths = np.sqrt(np.maximum(needed[~is_low] - own**2, 0)) / rise[~is_low]
    return own, max(float(np.quantile(np.append(growths, 0), 0.9)), LEAST_GROWTH)
