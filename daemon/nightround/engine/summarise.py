"""Turns the engine's sums and indexes into the figures and names of a summary."""

import math

from nightround.bundle.load import Bundle
from nightround.engine.cohort import Cohort
from nightround.engine.estimates import estimates, worst_first
from nightround.engine.summary import Recent, Share, SudoFigures
from nightround.stats.sudo import MOST_OUTSIDE
from nightround.stats.tally import Net


def recent(cohorts: list[Cohort], bundle: Bundle) -> Recent | None:
    everyone, *groups = cohorts
    if not (latest := everyone.latest()):
        return None
    return figures(latest, [(group, net) for group in groups if (net := group.latest())], everyone, bundle)


def figures(net: Net, subgroups: list[tuple[Cohort, Net]], everyone: Cohort, bundle: Bundle) -> Recent:
    baseline, manifest = everyone.baseline, bundle.manifest
    multiples = net.mean("divergence") / baseline.divergence
    worst = int(multiples.argmax())
    output = manifest.outputs[worst]
    decides = output.task.decides
    unfamiliar = _share(float(net.mean("unfamiliar")), baseline.unfamiliar)
    return Recent(
        sessions=net.sessions,
        estimates=estimates(net, everyone, everyone, bundle),
        subgroups=worst_first([estimates(part, group, everyone, bundle)[0] for group, part in subgroups]),
        divergence=max(0.0, float(multiples[worst])),
        divergence_limit=manifest.divergence_limit,
        disagreement=_share(net.mean("disagreement")[worst], baseline.disagreement[worst])
        if decides
        else None,
        unfamiliar=unfamiliar,
        trusted=all(model.is_reliable(unfamiliar.recent) for model in bundle.statistics.scales.error_models),
        sudo=_sudo(net, everyone, bundle),
    )


def _sudo(net: Net, everyone: Cohort, bundle: Bundle) -> SudoFigures | None:
    """The verdicts rest on all sealed pools, since ten ranges would leave few recent sessions in each."""
    scale = bundle.statistics.scales.sudo
    if scale is None:
        return None
    so_far = everyone.net(everyone.total) if everyone.total else net
    profile = scale.probes.read(*so_far.sum("sudo"))
    now, then = profile.mixed_share(net.sum("sudo")[0]), profile.mixed_share(scale.probes.reference_count)
    return SudoFigures(
        mixed=None if now is None or then is None else _share(now, then),
        verdicts=list(profile.verdicts),
        discrepancies=[None if math.isnan(value) else value for value in profile.discrepancy.tolist()],
        trusted=bool(net.mean("unfamiliar") <= everyone.baseline.unfamiliar + MOST_OUTSIDE),
    )


def _share(recent: float, reference: float) -> Share:
    return Share(recent=min(max(recent, 0), 1), reference=reference)
