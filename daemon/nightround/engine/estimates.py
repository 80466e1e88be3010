"""Each metric's estimate and interval, from the sums of some pools."""

import math

import numpy as np

from nightround.bundle.load import Bundle
from nightround.engine.cohort import Cohort, Net
from nightround.engine.figures import Estimate
from nightround.stored import Named


def estimates(net: Net, cohort: Cohort, everyone: Cohort, bundle: Bundle) -> list[Estimate]:
    """One per metric, worst first."""
    return worst_first(
        [_estimate(index, net, cohort, everyone, bundle) for index in range(len(bundle.manifest.metrics))]
    )


def _estimate(index: int, net: Net, cohort: Cohort, everyone: Cohort, bundle: Bundle) -> Estimate:
    manifest, baseline = bundle.manifest, cohort.baseline
    spec = manifest.metrics[index]
    position = manifest.output_index(spec.output)
    output, model = manifest.outputs[position], bundle.statistics.scales.error_models[position]

    # The excess over the reference's rate, per session; dividing by the share at risk gives it as a rate.
    at_risk = max(float(net.mean("at_risk")[index]), 1 / net.sessions)
    excess = float(net.mean("risk")[index] - baseline.risk[index] * net.mean("at_risk")[index])
    usual = baseline.decoys.risk[:, index] - baseline.risk[index] * baseline.decoys.at_risk[:, index]
    variance = max(float(net.mean("risk_squared")[index]) - excess**2, float(usual.var()))
    standard_error = math.sqrt(net.sessions * variance + net.decoys * usual.var()) / net.sessions

    # The estimator's own error is known for the error rate. At worst, all of it falls on those at risk.
    error = float(net.mean("risk")[position])
    unfamiliar = (net if cohort is everyone else everyone.latest()).mean("unfamiliar")
    low, high = model.interval(error, standard_error, net.sessions, float(unfamiliar))
    value = float(baseline.risk[index]) + excess / at_risk
    reference = spec.reference if cohort is everyone else float(baseline.risk[index])
    metric = spec.metric
    if index != position:
        offset = spec.reference - float(everyone.baseline.risk[index])
        value, reference = value + offset, reference if cohort is everyone else reference + offset
    most = output.task.max_loss
    low, value, high = np.clip(
        [value + (low - error) / at_risk, value, value + (high - error) / at_risk], 0, most
    )
    low, high = sorted(map(metric.value, (low, high)))
    return Estimate(
        index=index,
        output=output.name,
        kind=spec.kind,
        label=spec.label_in(output),
        unit=output.task.error_unit,
        reference=metric.value(reference),
        limit=metric.value(reference + spec.tolerance),
        value=metric.value(value),
        low=low,
        high=high,
        group=None if cohort.group is None else Named(index=cohort.group, name=manifest.groups[cohort.group]),
    )


def worst_first(estimates: list[Estimate]) -> list[Estimate]:
    return sorted(estimates, key=lambda estimate: -estimate.rise)
