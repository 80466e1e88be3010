"""The certified model's true metrics on labelled data, one for each tolerance of the risk file."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from nightround.bundle.metric_spec import MetricSpec
from nightround.bundle.specs import OutputSpec
from nightround.errors import NightroundError
from nightround.metrics import METRICS, Cases, Error
from nightround.scoring.cases import observed_cases
from nightround.stats.arrays import Floats
from nightround.stats.sessions import session_weights
from nightround_models.dataset import Dataset
from nightround_models.recipe.keys import tolerance_key

FEWEST_AT_RISK = 10
MOST_METRICS = 64


def observed_metrics(
    outputs: Sequence[OutputSpec], predictions: Mapping[str, Floats], reference: Dataset
) -> tuple[MetricSpec, ...]:
    """Refuses a tolerance that this reference cannot support, so that no training is wasted on it."""
    wanted = [(output, _unmeasured(output, Error.name, output.tolerance)) for output in outputs]
    wanted += [(output, spec) for output in outputs for spec in _further_metrics(output)]
    if len(wanted) > MOST_METRICS:
        raise NightroundError(
            f"The recipe has {len(wanted)} tolerances, counting each label's. The most is {MOST_METRICS}. "
            "Name the labels that matter, as in `sensitivity_tolerance = { AF = 0.1 }`."
        )
    return tuple(_measured(spec, output, predictions[output.name], reference) for output, spec in wanted)


def true_shortfall(
    spec: MetricSpec, output: OutputSpec, predictions: Floats, data: Dataset, mix: Floats | None = None
) -> float:
    """With each session counting once, or as much as `mix` says."""
    weights = session_weights(data.session) * (1 if mix is None else mix[data.session])
    return spec.metric.shortfall(_cases(spec, output, predictions, data), weights)


def _further_metrics(output: OutputSpec) -> Iterator[MetricSpec]:
    task = output.task
    for kind, tolerances in output.tolerances.items():
        metric, per_part = METRICS[kind], len(tolerances) > 1
        if not metric.suits(task):
            raise NightroundError(f"A {task.name} has no {metric.label}. Remove `{tolerance_key(kind)}`.")
        if metric.always_watched and not per_part:
            continue
        if task.exclusive and not per_part:
            yield _unmeasured(output, kind, tolerances[0])
            continue
        for part, tolerance in enumerate(np.broadcast_to(tolerances, task.parts).tolist()):
            if tolerance:
                yield _unmeasured(output, kind, tolerance, part)


def _unmeasured(output: OutputSpec, kind: str, tolerance: float, part: int | None = None) -> MetricSpec:
    return MetricSpec(output=output.name, kind=kind, tolerance=tolerance, reference=0, part=part)


def _measured(spec: MetricSpec, output: OutputSpec, predictions: Floats, reference: Dataset) -> MetricSpec:
    metric, key = spec.metric, tolerance_key(spec.kind)
    cases = _cases(spec, output, predictions, reference)
    whose = f"{metric.label} of {spec.label_in(output) or output.name!r}"
    sessions = metric.support(cases, weights := session_weights(reference.session))
    if not metric.counts_everyone and sessions < FEWEST_AT_RISK:
        raise NightroundError(
            f"The reference has {sessions:.0f} sessions on which the {whose} can be measured, and needs "
            f"{FEWEST_AT_RISK}. Add such cases, or remove `{key}`."
        )
    shortfall = true_shortfall(spec, output, predictions, reference)
    if shortfall + spec.tolerance > output.task.max_loss:
        shown = output.task.format_error
        raise NightroundError(
            f"The {whose} is {shown(metric.value(shortfall))} on the reference, so it cannot get worse by "
            f"{shown(spec.tolerance)}, and could never raise `harm`. Lower `{key}`."
        )
    return spec.model_copy(update={"reference": shortfall, "fitted": metric.fit(cases, weights)})


def _cases(spec: MetricSpec, output: OutputSpec, predictions: Floats, data: Dataset) -> Cases:
    return observed_cases(output.task, predictions, data.labels[output.name], spec.part_in(output))
