"""The survey as CSV and JSON."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

from nightround.report.code.describe import as_json
from nightround_fleet import wording
from nightround_fleet.devices import Device
from nightround_fleet.records import Entry
from nightround_fleet.survey import Survey

# Where a spreadsheet would see a formula, or make a number of a tag such as 3E10 or 0042.
# One that expects semicolons starts a new cell after each.
_RISKY = r"""(?='*(?:[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20]|(?:0\d+|\d+[eE]\d+)$))"""
_UNGUARDED, _GUARDED = re.compile(f"(^|;){_RISKY}"), re.compile(f"(^|;)'{_RISKY}")

_FROM_THE_CODE = (
    *("bundle_tag", "serial", "level", "running", "alarms", "acknowledged", "sessions", "dropped_share"),
    *(
        "measure",
        "kind",
        "absolute",
        "estimated_error",
        "error_low",
        "error_high",
        "reference_error",
        "limit",
    ),
    *("observed_error", "divergence", "unfamiliar_share", "suspect", "direction", "sudo", "slope"),
    *("intercept", "group", "group_rise", "saturated", "code"),
)
_OF_A_DEVICE = (
    *("rank", "device", "site", "status", "concerns", "next_step", "reasons", "flags", "rise"),
    *("rise_belongs_to", "last_visit", "due", "days_overdue", "visits", "entry"),
)
_OF_A_VISIT = ("id", "visited", "serial", "bundle_tag", "level", "estimated_error", "error_limit", "code")


def guarded(text: str) -> str:
    """An apostrophe makes a spreadsheet take what follows as text."""
    return _UNGUARDED.sub(r"\1'", text)


def unguarded(text: str) -> str:
    return _GUARDED.sub(r"\1", text) if "'" in text else text


def survey_json(survey: Survey) -> dict[str, Any]:
    return {
        "date": survey.day.isoformat(),
        "visit_every": survey.visit_every,
        "counts": survey.counts,
        "findings": [finding._asdict() for finding in wording.findings(survey)],
        "devices": [
            _device_row(survey, rank, device) | {"history": list(map(_visit_row, device.entries))}
            for rank, device in enumerate(survey.devices, 1)
        ],
        "remarks": [remark._asdict() | {"device": entry.device} for remark, entry in survey.remarks],
    }


def devices_csv(survey: Survey) -> str:
    rows = (_device_row(survey, rank, device).values() for rank, device in enumerate(survey.devices, 1))
    return _csv([*_OF_A_DEVICE, *_FROM_THE_CODE], rows)


def history_csv(survey: Survey) -> str:
    """`fleet add` reads it back."""
    entries = sorted(entry for device in survey.devices for entry in device.entries)
    return _csv(["entry", *Entry._fields[1:]], entries)


def _device_row(survey: Survey, rank: int, device: Device) -> dict[str, Any]:
    entry = device.entry
    said = as_json(device.decoded, survey.names_for(device)) if device.decoded else {}
    row = dict.fromkeys(_OF_A_DEVICE) | {
        "rank": rank,
        "device": device.number,
        "site": device.site,
        "status": device.status,
        "concerns": device.concerns,
        "next_step": wording.next_step(survey, device),
        "reasons": wording.reasons(survey, device),
        "flags": [flag.text for flag in device.flags],
        "rise": None if device.rise is None else round(device.rise, 2),
        "rise_belongs_to": survey.diagnoses[entry.bundle_tag].scope if entry and device.has_risen else None,
        "last_visit": device.entries[-1].visited if device.entries else None,
        "due": device.due.isoformat(),
        "days_overdue": device.days_overdue,
        "visits": len(device.entries),
        "entry": entry and entry.id,
    }
    return row | {name: said.get(name) for name in _FROM_THE_CODE}


def _visit_row(entry: Entry) -> dict[str, Any]:
    return {name: getattr(entry, name) for name in _OF_A_VISIT}


def _csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    text.write("\ufeff")  # without it, Excel garbles accents
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, list | tuple | dict):
        value = " | ".join(value)
    return guarded(value) if isinstance(value, str) else value
