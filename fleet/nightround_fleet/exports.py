"""The report as CSV and JSON."""

from typing import Any

from nightround.report.code.describe import NO_NAMES, as_json
from nightround_fleet import wording
from nightround_fleet.csv_text import csv_text
from nightround_fleet.devices import Exposure, FleetDevice
from nightround_fleet.findings import DeviceFinding
from nightround_fleet.fleet_report import FleetReport
from nightround_fleet.intervals import VisitInterval
from nightround_fleet.recommendations import next_step, recommendations
from nightround_fleet.records import entry_row
from nightround_fleet.trends import BundleHistory, mean_of

_FROM_THE_CODE = (
    *("bundle_tag", "serial", "level", "running", "alarms", "acknowledged", "sessions", "dropped_share"),
    *("measure", "kind", "absolute", "estimated_error", "error_low", "error_high", "reference_error"),
    *("limit", "observed_error", "divergence", "unfamiliar_share", "suspect", "direction", "sudo", "slope"),
    *("intercept", "group", "group_rise", "saturated", "code", "reason"),
)
_OF_A_DEVICE = (
    *("rank", "device", "site", "status", "concerns", "next_step", "reasons", "flags", "rise"),
    *("rise_belongs_to", "last_visit", "due", "days_overdue", "visits", "entry"),
)
_OF_THE_PERIOD = tuple(f"period_{name}" for name in Exposure._fields)
_OF_A_FINDING = (
    "finding",
    "device",
    "site",
    "kind",
    "began",
    "ended",
    "disposition",
    "cause",
    "action",
    "text",
)
_OF_AN_EPISODE = (
    *("first_session", "sessions", "peak_rise", "peak_error", "level", "alarm", "state", "suspect"),
    *("direction", "group", "bundle_tag"),
)
_OF_A_VISIT = ("id", "visited", "serial", "bundle_tag", "level", "estimated_error", "error_limit", "code")
_OF_AN_INTERVAL = ("sessions", "dropped", "blind_days", "off_days", "mean_rise")


def report_json(report: FleetReport) -> dict[str, Any]:
    return {
        "date": report.period.last.isoformat(),
        "from": report.period.first.isoformat(),
        "to": report.period.last.isoformat(),
        "visit_every": report.visit_every,
        "counts": report.counts,
        "findings": [each._asdict() for each in recommendations(report)],
        "devices": [
            _device_row(report, rank, device) | {"history": list(map(_visit_row, device.intervals))}
            for rank, device in enumerate(report.devices, 1)
        ],
        "episodes": [_finding_row(report, *pair) for pair in report.episodes],
        "other_findings": [_finding_row(report, *pair) for pair in report.other_findings],
        "bundles": list(map(_bundle_row, report.histories)),
        "bundle_changes": [
            {"old": each.old, "new": each.new}
            | {"before": mean_of(each.before)._asdict(), "after": mean_of(each.after)._asdict()}
            for each in report.changes
        ],
        "missed_visits": [each._asdict() for each in report.missed_visits],
        "remarks": [remark._asdict() | {"device": entry.device} for remark, entry in report.remarks],
    }


def devices_csv(report: FleetReport) -> str:
    rows = (_device_row(report, rank, device).values() for rank, device in enumerate(report.devices, 1))
    return csv_text([*_OF_A_DEVICE, *_FROM_THE_CODE, *_OF_THE_PERIOD], rows)


def episodes_csv(report: FleetReport) -> str:
    rows = (_finding_row(report, *pair).values() for pair in report.episodes)
    return csv_text([*_OF_A_FINDING, *_OF_AN_EPISODE], rows)


def history_csv(report: FleetReport) -> str:
    """`fleet add` reads it back."""
    entries = sorted(
        (entry for device in report.everyone for entry in device.entries), key=lambda each: each.id
    )
    rows = list(map(entry_row, entries))
    return csv_text(["entry", *list(rows[0])[1:]] if rows else [], map(dict.values, rows))


def _device_row(report: FleetReport, rank: int, device: FleetDevice) -> dict[str, Any]:
    entry = device.entry
    said = as_json(entry.decoded, report.names_of(entry)) if entry else {}
    scope = (
        report.diagnoses[entry.reading.bundle_tag].scope_of(device) if entry and device.has_risen else None
    )
    row = {
        "rank": rank,
        "device": device.number,
        "site": device.site,
        "status": device.status,
        "concerns": device.concerns,
        "next_step": next_step(report, device),
        "reasons": wording.reasons(report, device),
        "flags": [flag.text for flag in device.flags],
        "rise": None if device.rise is None else round(device.rise, 2),
        "rise_belongs_to": scope,
        "last_visit": device.entries[-1].visited if device.entries else None,
        "due": device.due.isoformat(),
        "days_overdue": device.days_overdue,
        "visits": len(device.entries),
        "entry": entry and entry.id,
    }
    return (
        row
        | {name: said.get(name) for name in _FROM_THE_CODE}
        | dict(zip(_OF_THE_PERIOD, device.exposure, strict=True))
    )


def _finding_row(report: FleetReport, device: FleetDevice, finding: DeviceFinding) -> dict[str, Any]:
    done = finding.investigation
    row = {
        "finding": finding.name,
        "device": device.number,
        "site": device.site,
        "kind": finding.kind,
        "began": finding.began.isoformat(),
        "ended": finding.ended.isoformat(),
        "disposition": "investigated" if finding.is_settled else "worse" if done else "open",
        "cause": done and done.cause,
        "action": done and done.action,
        "text": wording.finding_text(report, finding),
    }
    if not (episode := finding.episode):
        return row
    (entry, place), scale = episode.fullest, report.scales.get(episode.bundle_tag)
    said = as_json(entry.decoded, report.names.get(episode.bundle_tag, NO_NAMES))["episodes"][place]
    said |= {
        "bundle_tag": episode.bundle_tag,
        "peak_error": scale and round(scale.error(said["peak_rise"]), 4),
    }
    return row | {name: said[name] for name in _OF_AN_EPISODE}


def _visit_row(interval: VisitInterval) -> dict[str, Any]:
    row = entry_row(interval.entry)
    since = {"start": interval.start.isoformat()} | {
        name: getattr(interval, name) for name in _OF_AN_INTERVAL
    }
    return {name: row[name] for name in _OF_A_VISIT} | {"interval": since}


def _bundle_row(history: BundleHistory) -> dict[str, Any]:
    steps = [
        {"from": step.period.first.isoformat(), "to": step.period.last.isoformat(), "sessions": step.sessions}
        | step.mean._asdict()
        for step in history.steps
    ]
    return {"bundle": history.tag, "mean_rise": steps, "trend": history.trend and history.trend._asdict()}
