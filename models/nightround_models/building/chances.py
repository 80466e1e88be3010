"""Calibrates the verifiers' consensus into each record's chance of being positive (Platt scaling)."""

import numpy as np

from nightround.bundle.manifest import Manifest
from nightround.bundle.specs import OutputSpec
from nightround.estimator import ErrorModel
from nightround.scoring.cases import calls, consensus_logit
from nightround.stats.arrays import Floats
from nightround.stats.logistic import Logistic, sigmoid
from nightround.stats.sessions import session_weights
from nightround_models.dataset import Dataset

NEWTON_STEPS = 30


def fit_calibration(
    manifest: Manifest,
    output: OutputSpec,
    model: ErrorModel,
    told: Floats,
    verifiers: Floats,
    reference: Dataset,
) -> Floats:
    """As `Expectation.calibration`. A pull towards "already calibrated" keeps a rare class's fit finite."""
    if not any(spec.metric.field_names for spec in manifest.metrics if spec.output == output.name):
        return np.empty(0)
    truth, weights = output.task.targets(reference.labels[output.name]), session_weights(reference.session)
    score, called = consensus_logit(model, verifiers), calls(output.task, told)
    parts = zip(score.T, called.T, truth.T, strict=True)
    return np.column_stack([_fit(*part, weights) for part in parts])


def _fit(score: Floats, called: Floats, truth: Floats, weights: Floats) -> Floats:
    rows = np.column_stack([np.ones(len(score)), score])
    intercept, slope = line = Logistic(np.array([0.0, 1.0]), np.eye(2), rows, truth, weights).mode()
    # An intercept for each answer then brings the reference's expected confusion matrix to the observed one.
    answers, shifts = np.column_stack([1 - called, called]), np.zeros(2)
    for _ in range(NEWTON_STEPS):
        fitted = sigmoid(rows @ line + answers @ shifts)
        gradient = (weights * (truth - fitted)) @ answers - shifts
        shifts += (gradient / ((weights * fitted * (1 - fitted)) @ answers + 1)).clip(-1, 1)
    return np.asarray(np.r_[slope, intercept + shifts])
