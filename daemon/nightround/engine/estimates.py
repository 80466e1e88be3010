"""Each metric's estimate and interval, from the sums of some pools."""

import math
from typing import NamedTuple

from nightround.bundle.load import Bundle
from nightround.bundle.metric_spec import pooled_shortfall
from nightround.engine.cohort import Cohort
from nightround.engine.figures import Estimate
from nightround.estimator import INTERVAL_Z, ErrorModel
from nightround.stats.baseline import Baseline
from nightround.stats.tally import Net
from nightround.stored import Named

OWN_ERROR_SHARE = 0.5  # of the estimator's relative error, which moves the log odds of another metric
LEAST_OWN_ERROR = 0.25  # in log odds: the verifiers may be right on how many mistakes, and wrong on which


class Shortfall(NamedTuple):
    low: float
    value: float
    high: float


def estimates(net: Net, cohort: Cohort, everyone: Cohort, bundle: Bundle) -> list[Estimate]:
    """One per metric, worst first."""
    of_everyone = net if cohort is everyone else everyone.latest()
    unfamiliar = float(of_everyone.mean("unfamiliar")) if of_everyone else 0.0
    indexes = range(len(bundle.manifest.metrics))
    return worst_first([_estimate(index, net, cohort, unfamiliar, bundle) for index in indexes])


def worst_first(estimates: list[Estimate]) -> list[Estimate]:
    return sorted(estimates, key=lambda estimate: -estimate.rise)


def _estimate(index: int, net: Net, cohort: Cohort, unfamiliar: float, bundle: Bundle) -> Estimate:
    manifest, baseline, overall = bundle.manifest, cohort.baseline, bundle.statistics.baselines[0]
    spec = manifest.metrics[index]
    position = manifest.output_index(spec.output)
    output, model = manifest.outputs[position], bundle.statistics.scales.error_models[position]
    error = float(net.mean("risk")[position])

    # The error model is fitted to the reference's error. Any other metric is moved to its observed value.
    offset = 0 if index == position else spec.reference - float(overall.risk[index])
    reference = spec.reference if cohort.group is None else float(baseline.risk[index]) + offset
    if spec.metric.field_names and "metric_fields" in net.layout.shapes:
        now, then = (
            pooled_shortfall(manifest.metrics, index, means)
            for means in (net.mean("metric_fields"), baseline.metric_fields)
        )
        value = reference if math.isnan(now) else min(max(now + reference - then, 0), 1)
        found = _with_rate_interval(value, reference, index, net, baseline, model, error, unfamiliar)
    else:
        found = _from_ratio(offset, index, net, baseline, model, error, unfamiliar)
    metric = spec.metric
    one_end, value, other_end = (metric.value(min(max(each, 0), output.task.max_loss)) for each in found)
    return Estimate(
        index=index,
        output=output.name,
        kind=spec.kind,
        label=spec.label_in(output),
        unit=output.task.error_unit,
        reference=metric.value(reference),
        limit=metric.value(reference + spec.tolerance),
        value=value,
        low=min(one_end, other_end),
        high=max(one_end, other_end),
        group=None if cohort.group is None else Named(index=cohort.group, name=manifest.groups[cohort.group]),
    )


def _from_ratio(
    offset: float,
    index: int,
    net: Net,
    baseline: Baseline,
    model: ErrorModel,
    error: float,
    unfamiliar: float,
) -> Shortfall:
    # The excess over the reference's rate, per session; dividing by the share at risk gives it as a rate.
    at_risk = max(float(net.mean("at_risk")[index]), 1 / net.sessions)
    excess = float(net.mean("risk")[index] - baseline.risk[index] * net.mean("at_risk")[index])
    usual = baseline.decoys.risk[:, index] - baseline.risk[index] * baseline.decoys.at_risk[:, index]
    variance = max(float(net.mean("risk_squared")[index]) - excess**2, float(usual.var()))
    standard_error = math.sqrt(net.sessions * variance + net.decoys * usual.var()) / net.sessions
    # The estimator's own error is known for the error. At worst, all of it falls on those at risk.
    low, high = model.interval(error, standard_error, net.sessions, unfamiliar)
    value = float(baseline.risk[index]) + offset + excess / at_risk
    return Shortfall(value + (low - error) / at_risk, value, value + (high - error) / at_risk)


def _with_rate_interval(
    value: float,
    reference: float,
    index: int,
    net: Net,
    baseline: Baseline,
    model: ErrorModel,
    error: float,
    unfamiliar: float,
) -> Shortfall:
    """On the log odds: binomial errors of these sessions and of the reference, and the estimator's own."""
    at_risk = max(float(net.sum("at_risk")[index]), 0) * net.sessions / (net.sessions + net.decoys)
    at_risk_before = baseline.subjects * float(baseline.decoys.at_risk[:, index].mean())
    centre, variance = _log_odds(value, at_risk)
    variance += _log_odds(reference, at_risk_before)[1]
    ends = []
    for side, end in zip((-1, 1), model.interval(error, 0, math.inf, unfamiliar), strict=True):
        own = OWN_ERROR_SHARE * (end - error) / max(error * (1 - error), model.level / 2, 1e-9)
        reach = math.hypot(INTERVAL_Z * math.sqrt(variance + LEAST_OWN_ERROR**2), own)
        ends.append((1 + math.tanh((centre + side * reach) / 2)) / 2)
    return Shortfall(min(ends[0], value), value, max(ends[1], value))


def _log_odds(share: float, count: float) -> tuple[float, float]:
    """And their variance, with Haldane's half a case on either side."""
    one, other = share * count + 0.5, (1 - share) * count + 0.5
    return math.log(one / other), 1 / one + 1 / other
