"""Fits the error estimate to a bundle's verifiers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nightround.bundle.records import Inputs
from nightround.bundle.runtime import Model
from nightround.bundle.specs import InputSpec, OutputSpec
from nightround.stats.arrays import Floats
from nightround.stats.estimate import ErrorModel, Signs
from nightround_models.dataset import Dataset
from nightround_models.training.simulation import session_weights


@dataclass(frozen=True)
class Estimator:
    model: ErrorModel
    findings: list[str]


def fit_estimators(
    reference: Dataset,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    certified: Model,
    verifiers: Mapping[str, Model],
    novelty: Callable[[Inputs], Floats],
    *,
    controls: None = None,
    operations: int = 0,
    seed: int = 0,
    progress: Callable[[str], None] = lambda _: None,
) -> list[Estimator]:
    weights, strangeness = session_weights(reference), novelty(reference.inputs)
    told, heard = certified(reference.inputs), [model(reference.inputs) for model in verifiers.values()]
    estimators = []
    for output in outputs:
        task, labels = output.task, reference.labels[output.name]
        opinions = np.array([opinion[output.name] for opinion in heard])
        loss = task.loss(told[output.name], labels)
        level, is_value = float(weights @ loss), output.kind == "regression"
        residual = weights @ np.abs(opinions.mean(axis=0) - labels) if is_value else np.zeros(output.width)
        blend = np.full(len(opinions), 1 / len(opinions))
        signs = Signs(blend, residual, 2 * level if is_value else 0.5, float(np.quantile(strangeness, 0.9)))
        read = signs.read(task, told[output.name], opinions, strangeness)
        intercept = level - float(weights @ read[:, 0])
        floor = min(intercept, 0.0)
        ceiling = level + 40 * max(level, output.tolerance) if is_value else 1.0
        luck = float(loss.std())
        error = luck / len(np.unique(reference.subject)) ** 0.5
        model = ErrorModel(
            signs, np.eye(read.shape[1])[0], intercept, floor, ceiling, level, error, 0.01 * level, 0.3, luck
        )
        estimators.append(Estimator(model, []))
    return estimators
