"""What the figures mean and what to do, in words for a quality manager."""

from collections.abc import Sequence
from typing import NamedTuple

from nightround.report.code.describe import error_text, suspect_text
from nightround.vocabulary import AlarmName
from nightround_fleet.dates import in_words
from nightround_fleet.devices import Concern, Device
from nightround_fleet.diagnosis import Diagnosis, Scope, Site, common_suspect
from nightround_fleet.records import Entry, counted
from nightround_fleet.survey import Survey

ALARMS = {
    AlarmName.MISMATCH: "The application does not run the certified model.",
    AlarmName.HARM: "Probably wrong more often than allowed.",
    AlarmName.CALIBRATION: "Later outcomes show that the model is off.",
    AlarmName.DIVERGENCE: "The verifiers disagree with the model.",
    AlarmName.NOVELTY: "Unfamiliar inputs.",
    AlarmName.COVERAGE: "The monitor misses some of the device's work.",
}
CONCERNS = {
    Concern.ALERT: "probably unreliable",
    Concern.WATCH: "something changed",
    Concern.RISEN: "error up, no alert yet",
    Concern.UNKNOWN: "monitor cannot tell",
    Concern.FLAGGED: "entry needs checking",
    Concern.OVERDUE: "visit is late",
    Concern.OK: "nothing to do",
}
ACTIONS = {
    Scope.BUNDLE: "Plan retraining",
    Scope.UNCLEAR: "Investigate",
    Scope.SITE: "Send a technician",
}
WITHOUT_AN_ALARM = "Look again soon"  # one estimate alone may be chance, and a visit costs a day


class Finding(NamedTuple):
    scope: Scope
    action: str
    subject: str
    bundle: str
    site: str | None
    evidence: str
    devices: list[int]


def headline(survey: Survey) -> str:
    total, wanting = len(survey.devices), len(survey.devices) - survey.counts[Concern.OK]
    if not total:
        return "The ledger has no device in service."
    if not wanting:
        return f"None of {counted(total, 'device')} needs attention." if total > 1 else "The device is OK."
    return f"{wanting:,} of {counted(total, 'device')} need{'s' * (wanting == 1)} attention."


def findings(survey: Survey) -> list[Finding]:
    """One for each bundle whose rise is not local, then one for each site, the most urgent first."""
    wide, local = [], []
    for diagnosis in survey.diagnoses.values():
        if diagnosis.scope is Scope.SITE:
            local += [(site, diagnosis) for site in diagnosis.sites if site.risen]
        elif diagnosis.risen:
            wide.append(_bundle_finding(survey, diagnosis))
    local.sort(key=lambda pair: pair[0].risen[0].urgency)
    return wide + [_site_finding(survey, *pair) for pair in local]


def bundle_name(survey: Survey, tag: str) -> str:
    return f"{survey.names[tag].model} {tag}" if tag in survey.names else tag


def reasons(survey: Survey, device: Device) -> list[str]:
    """Why the device is ranked where it is. Its flags speak for themselves."""
    if not device.entry or not device.decoded:
        return ["No code has come from this device."]
    reading = device.decoded.reading
    said = [ALARMS[alarm] for alarm in reading.alarms]
    if suspect := suspect_text(device.decoded, survey.names_for(device)):
        said.append(f"Suspect input: {suspect}.")
    if Concern.RISEN in device.concerns:
        said.append("The estimated error has risen.")
    if not reading.running:
        said.append("The monitor was not running.")
    elif reading.estimated_error is None:
        said.append("Too few sessions for an estimate.")
    if device.status is Concern.OVERDUE:
        said.append("OK at the last visit, and unseen since.")
    if reading.acknowledged:
        said.append(f"Acknowledged on site: {', '.join(reading.acknowledged)}.")
    if device.entry is not device.entries[-1]:
        said.append(f"Shown is entry {device.entry.id} of {in_words(device.entry.visited)}, the worse one.")
    return said


def next_step(survey: Survey, device: Device) -> str:
    if not device.entry or not device.decoded:
        return "Schedule a visit"
    reading = device.decoded.reading
    diagnosis = survey.diagnoses[device.entry.bundle_tag]
    # A faulty sensor needs mending even where the whole bundle has aged.
    has_own_fault = AlarmName.MISMATCH in reading.alarms or (
        reading.direction and not diagnosis.shares_a_suspect
    )
    if device.has_risen and not has_own_fault:
        return _action(diagnosis.scope, [device])
    if reading.alarms == (AlarmName.DIVERGENCE,):  # on familiar inputs, so there is nothing to mend on site
        return ACTIONS[Scope.UNCLEAR]
    if reading.alarms or not reading.running:
        return ACTIONS[Scope.SITE]
    if device.flags:
        return "Check the entry"
    return "Schedule a visit" if device.days_overdue else ""


def error_of(entry: Entry, name: str) -> str:
    """One of the entry's errors, with no more digits than the code carries."""
    if (error := getattr(entry, name)) is None:
        return ""
    return error_text(error, entry.absolute) + "+" * (name in entry.saturated)


def _action(scope: Scope, risen: Sequence[Device]) -> str:
    is_founded = scope is Scope.BUNDLE or any(device.has_alarm for device in risen)
    return ACTIONS[scope] if is_founded else WITHOUT_AN_ALARM


def _bundle_finding(survey: Survey, diagnosis: Diagnosis) -> Finding:
    witnesses = sum(len(site.devices) for site in diagnosis.sites)
    evidence = f"The error has risen on {len(diagnosis.risen):,} of {counted(witnesses, 'device')}"
    suspect = _common_suspect(survey, diagnosis.risen)
    if len(diagnosis.sites) == 1:
        evidence += (
            f' at "{diagnosis.sites[0].name}". No other site has a current estimate on this bundle, '
            f"so the cause may be the site or the bundle.{suspect}"
        )
    else:
        evidence += f", at {len(diagnosis.risen_sites):,} of {len(diagnosis.sites):,} sites. "
        if diagnosis.scope is Scope.UNCLEAR and len(diagnosis.newly_risen_sites) > 1:
            evidence += (
                f"The {len(diagnosis.newly_risen_sites):,} sites visited last all show it, so the others may "
                f"have it by now. Get a new code from a quiet site.{suspect}"
            )
        elif diagnosis.scope is Scope.UNCLEAR:
            evidence += f"That is many, but not all: look for what they share.{suspect}"
        else:
            evidence += f"No single site explains that.{suspect}"
            evidence += " Rule out a shared sensor or software change first." if suspect else ""
    subject = f"Bundle {bundle_name(survey, diagnosis.tag)}"
    numbers = [device.number for device in diagnosis.risen]
    action = _action(diagnosis.scope, diagnosis.risen)
    return Finding(diagnosis.scope, action, subject, diagnosis.tag, None, evidence, numbers)


def _site_finding(survey: Survey, site: Site, diagnosis: Diagnosis) -> Finding:
    evidence = (
        f"The error has risen on {len(site.risen):,} of {counted(site.devices, 'device')} here "
        f"with bundle {bundle_name(survey, diagnosis.tag)}"
    )
    if others := len(diagnosis.sites) - 1:
        also = len(diagnosis.risen_sites) - site.has_risen
        evidence += f", and at {also or 'none'} of {counted(others, 'other site')}"
    evidence += f".{_common_suspect(survey, site.risen)}"
    numbers = [device.number for device in site.risen]
    action = _action(Scope.SITE, site.risen)
    return Finding(Scope.SITE, action, site.name, diagnosis.tag, site.name, evidence, numbers)


def _common_suspect(survey: Survey, risen: Sequence[Device]) -> str:
    if not (device := common_suspect(risen)) or not device.decoded:
        return ""
    return f" Suspect input: {suspect_text(device.decoded, survey.names_for(device))}."
