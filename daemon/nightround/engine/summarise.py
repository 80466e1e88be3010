"""Turns the engine's sums and indexes into the figures and names of a summary."""

import math

import numpy as np

from nightround.bundle.channels import is_part_of_image
from nightround.bundle.load import Bundle
from nightround.bundle.manifest import Advice, Manifest
from nightround.bundle.specs import OutputSpec
from nightround.engine.cohort import Cohort, Net
from nightround.engine.outcomes import OutcomeReport
from nightround.engine.state import Alarm, Counts
from nightround.report.summary import (
    Calibration,
    Estimate,
    Named,
    Observed,
    RaisedAlarm,
    Recent,
    Sessions,
    Share,
    Sudo,
)
from nightround.stats.sudo import MOST_OUTSIDE
from nightround.vocabulary import MeasureKind


def sessions(counts: Counts) -> Sessions:
    return Sessions(
        received=counts.received,
        verified=counts.verified,
        waiting=counts.waiting,
        dropped=sum(counts.dropped.values()),
        dropped_by_cause=dict(counts.dropped),
    )


def alarm(state: Alarm, manifest: Manifest) -> RaisedAlarm:
    advice = manifest.advice.get(state.name, Advice())
    several_outputs = len(manifest.outputs) > 1
    return RaisedAlarm(
        name=state.name,
        level=state.level,
        session=state.session,
        kind=None if state.measure is None else manifest.measures[state.measure].kind,
        output=manifest.outputs[state.output].name if several_outputs and state.output is not None else None,
        group=_named(state.group, list(manifest.groups)),
        suspect=_named(state.channel, manifest.channels),
        image=state.channel is not None and is_part_of_image(state.channel, manifest.inputs),
        direction=state.direction,
        drift=state.drift,
        cause=state.cause,
        action=advice.action,
        contact=advice.contact,
    )


def recent(cohorts: list[Cohort], bundle: Bundle) -> Recent | None:
    everyone = cohorts[0]
    if not everyone.recent:
        return None
    return figures(
        everyone.latest(),
        [(group, group.latest()) for group in cohorts[1:] if group.recent],
        everyone,
        bundle,
    )


def figures(net: Net, subgroups: list[tuple[Cohort, Net]], everyone: Cohort, bundle: Bundle) -> Recent:
    baseline, manifest = everyone.baseline, bundle.manifest
    multiples = net.mean("divergence") / baseline.divergence
    worst = int(multiples.argmax())
    output = manifest.outputs[worst]
    decides = output.kind != "regression" or output.threshold is not None
    return Recent(
        sessions=net.sessions,
        estimates=estimates(net, everyone, everyone, bundle),
        subgroups=_worst_first([estimates(part, group, everyone, bundle)[0] for group, part in subgroups]),
        divergence=max(0.0, float(multiples[worst])),
        divergence_limit=manifest.divergence_limit,
        disagreement=_share(net.mean("disagreement")[worst], baseline.disagreement[worst])
        if decides
        else None,
        unfamiliar=_share(float(net.mean("unfamiliar")), baseline.unfamiliar),
        sudo=_sudo(net, everyone, bundle),
    )


def estimates(net: Net, cohort: Cohort, everyone: Cohort, bundle: Bundle) -> list[Estimate]:
    """One per measure, worst first."""
    return _worst_first(
        [_estimate(index, net, cohort, everyone, bundle) for index in range(len(bundle.manifest.measures))]
    )


def calibration(reports: list[OutcomeReport | None], manifest: Manifest) -> Calibration | None:
    """Of the output whose observed error has risen most."""
    known = [(index, report) for index, report in enumerate(reports) if report]
    if not known:
        return None

    def rise(index: int, report: OutcomeReport) -> float:
        return (report.recent_error - manifest.measures[index].reference) / manifest.measures[index].tolerance

    index, report = max(known, key=lambda pair: rise(*pair))
    worst_first = sorted(report.groups.items(), key=lambda named: -named[1].recent_error)
    return Calibration(
        **dict(_observed(report)),
        measure=index,
        output=manifest.outputs[index].name if len(manifest.outputs) > 1 else None,
        unit=_unit(manifest.outputs[index]),
        groups={name: _observed(group) for name, group in worst_first},
    )


def _observed(report: OutcomeReport) -> Observed:
    return Observed(
        outcomes=report.sessions, observed_error=report.recent_error, **dict(report.revision or {})
    )


def _unit(output: OutputSpec) -> str | None:
    return output.unit if output.kind == "regression" else None


def _estimate(index: int, net: Net, cohort: Cohort, everyone: Cohort, bundle: Bundle) -> Estimate:
    manifest, baseline = bundle.manifest, cohort.baseline
    measure = manifest.measures[index]
    position = manifest.output_index(measure.output)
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
    reference = measure.reference if cohort is everyone else float(baseline.risk[index])
    if measure.kind is not MeasureKind.ERROR:
        offset = measure.reference - float(everyone.baseline.risk[index])
        value, reference = value + offset, reference if cohort is everyone else reference + offset
    most = math.inf if output.kind == "regression" else 1.0
    low, value, high = np.clip(
        [value + (low - error) / at_risk, value, value + (high - error) / at_risk], 0, most
    )
    return Estimate(
        index=index,
        output=output.name,
        kind=measure.kind,
        unit=_unit(output),
        reference=reference,
        limit=reference + measure.tolerance,
        value=value,
        low=low,
        high=high,
        group=_named(cohort.group, list(manifest.groups)),
    )


def _sudo(net: Net, everyone: Cohort, bundle: Bundle) -> Sudo | None:
    """The verdicts rest on all full pools, since ten ranges would leave few recent sessions in each."""
    scale = bundle.statistics.scales.sudo
    if scale is None:
        return None
    so_far = everyone.net(everyone.total) if everyone.total else net
    profile = scale.probes.read(*so_far.sum("sudo"))
    now, then = profile.mixed_share(net.sum("sudo")[0]), profile.mixed_share(scale.probes.reference_count)
    return Sudo(
        mixed=None if now is None or then is None else _share(now, then),
        verdicts=list(profile.verdicts),
        discrepancies=[None if math.isnan(value) else value for value in profile.discrepancy.tolist()],
        trusted=bool(net.mean("unfamiliar") <= everyone.baseline.unfamiliar + MOST_OUTSIDE),
    )


def _worst_first(estimates: list[Estimate]) -> list[Estimate]:
    return sorted(estimates, key=lambda estimate: -estimate.rise)


def _share(recent: float, reference: float) -> Share:
    return Share(recent=min(max(recent, 0), 1), reference=reference)


def _named(index: int | None, names: list[str | int]) -> Named | None:
    return None if index is None else Named(index=index, name=names[index])
