"""The report and the visit sheet, each as one HTML file that asks for nothing else."""

from base64 import b64encode
from collections import defaultdict
from datetime import date
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from nightround.report.code import Reading, lines_of
from nightround.report.code.describe import facts, metric_text
from nightround.report.code.symbols import GROUP_LENGTH, GROUPS_PER_LINE
from nightround_fleet import charts, wording
from nightround_fleet.dates import in_words
from nightround_fleet.devices import FleetDevice
from nightround_fleet.fleet_report import FleetReport
from nightround_fleet.recommendations import next_step, recommendations
from nightround_fleet.records import Entry, counted
from nightround_fleet.trends import mean_of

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
_templates.globals.update(wording=wording, charts=charts, next_step=next_step, mean_of=mean_of)


def report_page(report: FleetReport) -> str:
    script = (files("nightround_fleet") / "templates/report.js").read_text(encoding="utf-8")
    tags = {each.entry.reading.bundle_tag for device in report.everyone for each in device.intervals}
    return _templates.get_template("report.html").render(
        report=report,
        today=date.today(),
        recommendations=recommendations(report),
        metric=_metric,
        overdue=_overdue_by_site(report),
        sites=len({device.site for device in report.everyone}),
        codes=sum(entry.day >= report.period.first for device in report.everyone for entry in device.entries),
        unnamed=sorted(tags - report.names.keys()),
        details=_details(report),
        most_remarks=MOST_REMARKS,
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def visit_sheet() -> str:
    return _templates.get_template("sheet.html").render(groups=GROUPS_PER_LINE, boxes=GROUP_LENGTH)


def _metric(entry: Entry) -> str:
    """Nothing for the plain error."""
    text = metric_text(entry.reading)
    return "" if text == metric_text(Reading()) else text.partition(" (")[0]


def _overdue_by_site(report: FleetReport) -> dict[str, list[FleetDevice]]:
    """One trip serves a whole site. The longest wait comes first."""
    sites = defaultdict(list)
    for device in sorted(report.devices, key=lambda device: (-device.days_overdue, device.number)):
        if device.days_overdue:
            sites[device.site].append(device)
    return sites


def _details(report: FleetReport) -> list[dict[str, Any]]:
    """For each device, what report.js shows when it is opened."""
    remarks = defaultdict(list)
    for remark, entry in report.remarks:
        verb = "voided" if remark.kind == "void" else "noted"
        said = f"Entry {entry.id}, {verb} by {remark.who} on {in_words(remark.at[:10])}: {remark.why}"
        remarks[entry.device or entry].append(said)
    return [
        {
            "remarks": [
                *wording.reasons(report, device),
                *(
                    f"{wording.finding_text(report, each)} {wording.disposition(each)} ({each.name})."
                    for each in device.standing
                ),
                *(
                    said
                    for key in ([device.number] if device.number else device.entries)
                    for said in remarks[key]
                ),
            ],
            "facts": facts(device.entry.decoded, report.names_of(device.entry)) if device.entry else [],
            "code": "\n".join(lines_of(device.entry.decoded.code)) if device.entry else "",
            "visits": [_visit(entry) for entry in device.entries],
        }
        for device in report.devices
    ]


def _visit(entry: Entry) -> list[object]:
    """A list, since names would double the page's size. report.js knows the order."""
    reading = entry.reading
    errors = [wording.error_of(entry, name) for name in ("estimated_error", "reference_error", "limit")]
    rises = map(reading.in_tolerances, (reading.estimated_error, reading.error_low, reading.error_high))
    return [
        *(entry.id, entry.visited, reading.serial, reading.bundle_tag, reading.level),
        *(" ".join(reading.alarms), reading.sessions, *errors),
        *(None if rise is None else round(rise, 2) for rise in rises),
    ]
