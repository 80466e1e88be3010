"""The certified model's true error on labelled data, for each tolerance of the risk file."""

from collections.abc import Mapping, Sequence

import numpy as np

from nightround.bundle.manifest import MetricSpec
from nightround.bundle.specs import OutputSpec
from nightround.errors import NightroundError
from nightround.metrics import METRICS
from nightround.scoring.records import observed_cases
from nightround.stats.arrays import Floats
from nightround.stats.sessions import session_weights
from nightround.vocabulary import MeasureKind
from nightround_models.dataset import Dataset

FEWEST_AT_RISK = 10


def observed_metrics(
    outputs: Sequence[OutputSpec], predictions: Mapping[str, Floats], reference: Dataset
) -> tuple[MetricSpec, ...]:
    wanted = [(output, MeasureKind.ERROR, output.tolerance) for output in outputs]
    for output in outputs:
        for kind, tolerance in (
            (MeasureKind.SENSITIVITY, output.sensitivity_tolerance),
            (MeasureKind.SPECIFICITY, output.specificity_tolerance),
        ):
            if tolerance:
                _check_enough_at_risk(output, kind, reference)
                wanted.append((output, kind, tolerance))
    return tuple(
        MetricSpec(
            output=output.name,
            kind=kind,
            tolerance=tolerance,
            reference=true_rate(kind, output, predictions[output.name], reference),
        )
        for output, kind, tolerance in wanted
    )


def true_rate(
    kind: MeasureKind, output: OutputSpec, predictions: Floats, data: Dataset, mix: Floats | None = None
) -> float:
    """The error, or the miss rate, with each session counting once, or as much as `mix` says."""
    labels, weights = data.labels[output.name], session_weights(data.session)
    if mix is not None:
        weights = weights * mix[data.session]
    missed, at_risk = METRICS[kind].ratio(observed_cases(output, predictions, labels))
    return float(weights @ missed) / max(float(weights @ at_risk), 1e-12)


def _check_enough_at_risk(output: OutputSpec, kind: MeasureKind, reference: Dataset) -> None:
    at_risk = (reference.labels[output.name] == output.positive) == (kind is MeasureKind.SENSITIVITY)
    if (sessions := len(np.unique(reference.session[at_risk]))) < FEWEST_AT_RISK:
        raise NightroundError(
            f"The reference has {sessions} sessions on which {kind} can be measured, and needs "
            f"{FEWEST_AT_RISK}. Add such cases, or remove `{kind}_tolerance`."
        )
