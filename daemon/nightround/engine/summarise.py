"""Turns the engine's sums and indexes into the figures and names of a summary."""

import math

from nightround.bundle.channels import is_part_of_image
from nightround.bundle.load import Bundle
from nightround.bundle.manifest import Advice, Manifest
from nightround.engine.cohort import Cohort, Net
from nightround.engine.estimates import estimates, worst_first
from nightround.engine.state import Alarm, Counts
from nightround.engine.summary import RaisedAlarm, Recent, Sessions, Share, Sudo
from nightround.stats.sudo import MOST_OUTSIDE
from nightround.stored import Named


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
        kind=None if state.measure is None else manifest.metrics[state.measure].kind,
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
        subgroups=worst_first([estimates(part, group, everyone, bundle)[0] for group, part in subgroups]),
        divergence=max(0.0, float(multiples[worst])),
        divergence_limit=manifest.divergence_limit,
        disagreement=_share(net.mean("disagreement")[worst], baseline.disagreement[worst])
        if decides
        else None,
        unfamiliar=_share(float(net.mean("unfamiliar")), baseline.unfamiliar),
        sudo=_sudo(net, everyone, bundle),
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


def _share(recent: float, reference: float) -> Share:
    return Share(recent=min(max(recent, 0), 1), reference=reference)


def _named(index: int | None, names: list[str | int]) -> Named | None:
    return None if index is None else Named(index=index, name=names[index])
