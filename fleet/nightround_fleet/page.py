"""The report and the visit sheet, each as one HTML file that asks for nothing else."""

from base64 import b64encode
from collections import defaultdict
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from nightround.report.code import Reading, lines_of
from nightround.report.code.describe import facts, metric_text
from nightround.report.code.symbols import GROUP_LENGTH, GROUPS_PER_LINE
from nightround_fleet import wording
from nightround_fleet.dates import in_words
from nightround_fleet.devices import Device
from nightround_fleet.records import Entry, counted
from nightround_fleet.survey import Survey, device_key
from nightround_fleet.trend import Trends

MOST_REMARKS = 200  # in the page's own list; each device keeps all of its own

_templates = Environment(
    loader=PackageLoader("nightround_fleet"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_templates.filters.update(counted=counted, in_words=in_words, error=wording.error_of, grouped="{:,}".format)


def report_page(survey: Survey) -> str:
    script = (files("nightround_fleet") / "templates/report.js").read_text(encoding="utf-8")
    return _templates.get_template("report.html").render(
        survey=survey,
        wording=wording,
        findings=wording.findings(survey),
        trends=Trends(survey),
        measure=_measure,
        overdue=_overdue_by_site(survey),
        sites=len({device.site for device in survey.devices}),
        codes=sum(len(device.entries) for device in survey.devices),
        details=_details(survey),
        most_remarks=MOST_REMARKS,
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def visit_sheet() -> str:
    return _templates.get_template("sheet.html").render(groups=GROUPS_PER_LINE, boxes=GROUP_LENGTH)


def _measure(entry: Entry) -> str:
    measure = metric_text(Reading(kind=entry.kind, absolute=entry.absolute)).partition(" (")[0]
    return "" if measure == "error" else measure


def _overdue_by_site(survey: Survey) -> dict[str, list[Device]]:
    """One trip serves a whole site. The longest wait comes first."""
    sites = defaultdict(list)
    for device in sorted(survey.devices, key=lambda device: (-device.days_overdue, device.number)):
        if device.days_overdue:
            sites[device.site].append(device)
    return sites


def _details(survey: Survey) -> list[dict[str, Any]]:
    """For each device, what report.js shows when it is opened."""
    remarks = defaultdict(list)
    for remark, entry in survey.remarks:
        verb = "voided" if remark.kind == "void" else "noted"
        said = f"Entry {entry.id}, {verb} by {remark.who} on {in_words(remark.at[:10])}: {remark.why}"
        remarks[device_key(entry.device, entry.site)].append(said)
    return [
        {
            "remarks": [
                *wording.reasons(survey, device),
                *(flag.text for flag in device.flags),
                *remarks[device_key(device.number, device.site)],
            ],
            "facts": facts(device.decoded, survey.names_for(device)) if device.decoded else [],
            "code": "\n".join(lines_of(device.decoded.code)) if device.decoded else "",
            "visits": [_visit(entry) for entry in device.entries],
        }
        for device in survey.devices
    ]


def _visit(entry: Entry) -> list[object]:
    """A list, since names would double the page's size. report.js knows the order."""
    errors = [wording.error_of(entry, name) for name in ("estimated_error", "reference_error", "error_limit")]
    rises = map(entry.in_tolerances, (entry.estimated_error, entry.error_low, entry.error_high))
    return [
        *(entry.id, entry.visited, entry.serial, entry.bundle_tag, entry.level, entry.alarms, entry.sessions),
        *errors,
        *(None if rise is None else round(rise, 2) for rise in rises),
    ]
