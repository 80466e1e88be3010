"""What to do about each rise, and about each device."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nightround_fleet.alarm_kinds import alarm_kind
from nightround_fleet.devices import FleetDevice
from nightround_fleet.diagnosis import Diagnosis, Scope, Site
from nightround_fleet.fleet_report import FleetReport
from nightround_fleet.records import counted
from nightround_fleet.wording import bundle_name, suspect_of, trend_text

ACTIONS = {
    Scope.BUNDLE: "Plan retraining",
    Scope.UNCLEAR: "Investigate",
    Scope.SITE: "Send a technician",
}
WITHOUT_AN_ALARM = "Look again soon"  # one estimate alone may be chance, and a visit costs a day
INVESTIGATED = "Follow up"
LEAST_WORRYING_SLOPE = 0.25  # tolerances a year; in a large fleet any slope is significant


class Recommendation(NamedTuple):
    scope: Scope
    action: str
    subject: str
    bundle: str
    site: str | None
    evidence: str
    devices: list[int]


def recommendations(report: FleetReport) -> list[Recommendation]:
    """Those for whole bundles, then those for sites, the most urgent first."""
    wide, local = [], []
    for diagnosis in report.diagnoses.values():
        if diagnosis.scope is Scope.SITE:
            local += [(site, diagnosis) for site in diagnosis.sites if site.risen]
        elif diagnosis.unexplained:
            wide.append(
                _for_bundle(report, diagnosis, diagnosis.scope, diagnosis.unexplained, _spread(diagnosis))
            )
        for sites in diagnosis.by_suspect:
            if diagnosis.is_widespread(sites):
                wide.append(_for_shared_suspect(report, diagnosis, sites))
            else:
                local += [(site, diagnosis) for site in sites]
    local.sort(key=lambda pair: pair[0].risen[0].urgency)
    return [*wide, *_for_trends(report), *(_for_site(report, *pair) for pair in local)]


def next_step(report: FleetReport, device: FleetDevice) -> str:
    if not device.entry:
        return "Schedule a visit"
    reading = device.entry.reading
    if device.has_risen:
        return _action(report.diagnoses[reading.bundle_tag].scope_of(device), [device])
    if device.is_investigated:
        return INVESTIGATED
    is_on_site = any(alarm_kind(alarm).on_site for alarm in reading.alarms)
    if is_on_site or not reading.running or reading.reason in ("silent", "backlog"):
        return ACTIONS[Scope.SITE]
    if any(not finding.is_flag for finding in device.outstanding):
        return ACTIONS[Scope.UNCLEAR]
    if device.flags:
        return "Check the entry"
    return "Schedule a visit" if device.days_overdue else WITHOUT_AN_ALARM * bool(reading.reason)


def _action(scope: Scope, risen: Sequence[FleetDevice]) -> str:
    if all(device.is_investigated for device in risen):
        return INVESTIGATED
    is_founded = scope is Scope.BUNDLE or any(device.has_alarm for device in risen)
    return ACTIONS[scope] if is_founded else WITHOUT_AN_ALARM


def _for_bundle(
    report: FleetReport, diagnosis: Diagnosis, scope: Scope, risen: Sequence[FleetDevice], evidence: str
) -> Recommendation:
    subject, numbers = f"Bundle {bundle_name(report, diagnosis.tag)}", [device.number for device in risen]
    return Recommendation(scope, _action(scope, risen), subject, diagnosis.tag, None, evidence, numbers)


def _spread(diagnosis: Diagnosis) -> str:
    witnesses = sum(len(site.devices) for site in diagnosis.sites)
    risen = f"The error has risen on {len(diagnosis.unexplained):,} of {counted(witnesses, 'device')}"
    if len(diagnosis.sites) == 1:
        return (
            f'{risen} at "{diagnosis.sites[0].name}", with no suspect input. No other site can tell for this '
            "bundle, so the cause may be the site or the bundle."
        )
    risen += f", at {len(diagnosis.risen_sites):,} of {len(diagnosis.sites):,} sites."
    if diagnosis.scope is Scope.BUNDLE:
        return f"{risen} No suspect input and no single site explains that."
    if len(diagnosis.newly_risen_sites) > 1:
        return (
            f"{risen} The {len(diagnosis.newly_risen_sites):,} sites visited last all show it, so the others "
            "may have it by now. Get a new code from a quiet site."
        )
    return f"{risen} That is many, but not all: look for what they share."


def _for_shared_suspect(report: FleetReport, diagnosis: Diagnosis, sites: Sequence[Site]) -> Recommendation:
    risen = [device for site in sites for device in site.devices]
    evidence = (
        f"The error has risen on {counted(risen, 'device')} at {len(sites):,} of {diagnosis.site_count:,} "
        f"sites, all with one suspect input: {suspect_of(report, risen[0])}. Look for a shared change of "
        "sensor, software or patients."
    )
    return _for_bundle(report, diagnosis, Scope.UNCLEAR, risen, evidence)


def _for_trends(report: FleetReport) -> Iterator[Recommendation]:
    """Slow creep shows in the trend long before any device passes its limit."""
    for history in report.histories:
        trend, diagnosis = history.trend, report.diagnoses.get(history.tag)
        is_rising = trend and trend.is_significant and trend.slope >= LEAST_WORRYING_SLOPE
        if is_rising and diagnosis and diagnosis.scope is not Scope.BUNDLE:
            evidence = f"{trend_text(report, history)} Faults with a suspect input are left out of this."
            subject = f"Bundle {bundle_name(report, history.tag)}"
            yield Recommendation(
                Scope.UNCLEAR, ACTIONS[Scope.UNCLEAR], subject, history.tag, None, evidence, []
            )


def _for_site(report: FleetReport, site: Site, diagnosis: Diagnosis) -> Recommendation:
    numbers = [device.number for device in site.risen]
    listed = ", ".join(str(number or "with no number") for number in numbers)
    evidence = f"The error has risen on device{'s' * (len(numbers) > 1)} {listed}"
    if suspect := suspect_of(report, site.risen[0]):
        evidence += f". Suspect input: {suspect}."
    else:
        others, also = len(diagnosis.sites) - 1, len(diagnosis.risen_sites) - site.has_risen
        evidence += ", with no suspect input"
        evidence += f", and at {also or 'none'} of {counted(others, 'other site')}." if others else "."
    action = _action(Scope.SITE, site.risen)
    return Recommendation(Scope.SITE, action, site.name, diagnosis.tag, site.name, evidence, numbers)
