"""The technician's screen: within 80 by 24, in plain ASCII. Is it fine, what do I do, what do I write?"""

import textwrap
import unicodedata
from typing import Any

from nightround.engine.conditions import STOPPED, unmet
from nightround.engine.figures import first_error
from nightround.engine.summary import Recent, Share, SudoFigures, Summary
from nightround.raised_alarm import RaisedAlarm
from nightround.report.code import lines_of
from nightround.report.metric_rows import calibration_rows, estimate_row, row
from nightround.vocabulary import Level

WIDTH = 76
HEIGHT = 23  # and one line for the prompt


def render(summary: Summary | None, *, device: int, running: bool, code: str) -> str:
    level = summary.level(running) if summary else Level.UNKNOWN
    model = f"   model {summary.model[:20]} {summary.tag}" if summary else ""
    title = f"NIGHTROUND   device {device or 'not set'}{model}   {'running' if running else 'NOT RUNNING'}"
    header = [f"{title:<{WIDTH - len(level) - 1}} {level}", ""]
    footer = [
        "",
        *(
            f"  {'WRITE THIS DOWN' if number == 1 else '':<19}{number}:  {line}"
            for number, line in enumerate(lines_of(code), 1)
        ),
        "  Check your copy before you leave:  nightround decode",
    ]
    rows, extra_rows = _table(summary) if summary else ([], [])
    room = HEIGHT - len(header) - len(footer) - len(rows) - 1
    message = _message(summary, running, room)
    if summary:
        rows[-1:-1] = extra_rows[: room - len(message)]
    return to_ascii("\n".join([*header, *message, *([""] if rows else []), *rows, *footer]))


def as_json(summary: Summary | None, *, device: int, running: bool, code: str) -> dict[str, Any]:
    error = first_error(summary.recent.estimates) if summary and summary.recent else None
    nothing_yet = {"sessions": {"received": 0, "verified": 0, "waiting": 0, "dropped": 0}}
    details = summary.model_dump(mode="json") if summary else nothing_yet
    suspicious = summary.alarm_with_suspect if summary else None
    return {
        "level": summary.level(running) if summary else Level.UNKNOWN,
        "reason": summary.reason(running) if summary else STOPPED.name,
        "running": running,
        "device": device,
        "code": code,
        "estimated_error": error and error.value,
        "estimated_error_interval": error and [error.low, error.high],
        "reference_error": error and error.reference,
        "suspect": suspicious.suspect.name if suspicious and suspicious.suspect else None,
        **details,
        "alarms": [alarm.name for alarm in summary.alarms] if summary else [],
        "alarm_details": details.get("alarms", []),
    }


def figure_rows(recent: Recent, period: str = "recent") -> tuple[list[str], list[str]]:
    """The rows that are always shown, and further ones in order of importance."""
    several = len({estimate.output for estimate in recent.estimates}) > 1
    worst, *others = (estimate_row(estimate, several) for estimate in recent.estimates)
    limit = f"{recent.divergence_limit:.1f}x" if recent.divergence_limit else ""
    rows = [
        row("", period, "reference", "limit"),
        worst,
        *([] if recent.trusted else [row("", "unsure: the truth may be much worse")]),
        row("Verifier divergence", f"{recent.divergence:.1f}x", "1.0x", limit),
        _share_row("Unfamiliar inputs", recent.unfamiliar),
    ]
    # A subgroup's pools reach further back, so one that looks better than everyone is merely behind.
    worse = [group for group in recent.subgroups[:1] if group.rise >= recent.estimates[0].rise]
    extra = [*(estimate_row(estimate, several) for estimate in worse), *others]
    return rows, extra


def diagnostic_rows(recent: Recent) -> list[str]:
    """For the maker's engineer. A technician cannot act on them, so the device has them only as JSON."""
    rows = [_sudo_row(recent.sudo)] if recent.sudo else []
    return rows + (
        [_share_row("Verifiers decide otherwise", recent.disagreement)] if recent.disagreement else []
    )


def _message(summary: Summary | None, running: bool, room: int) -> list[str]:
    """As many findings as fit. What to do always has its place."""
    if not summary or not summary.alarms:
        return _wrap(_quiet_message(summary, running), 4)

    # Where an input is named, that is the first thing to mend, and it explains the divergence.
    lead, suspicious = summary.alarms[0], summary.alarm_with_suspect
    ordered = sorted(summary.alarms, key=lambda alarm: (alarm is not lead, alarm is not suspicious))
    closing = [
        *_wrap(lead.action or (suspicious or lead).remedy, 2),
        *_wrap(f"Contact: {lead.contact}" if lead.contact else "", 2),
        *_wrap(f"Alarms: {', '.join(alarm.name for alarm in summary.alarms)}"),
    ]
    findings = [*([] if running else [STOPPED.why]), *map(_finding, ordered)]
    lines: list[str] = []
    for finding in map(_wrap, findings):
        if lines and len(lines) + len(finding) + len(closing) > room:
            break
        lines += finding
    return lines + closing


def _finding(alarm: RaisedAlarm) -> str:
    return f"Under bundle {alarm.earlier_bundle}: {alarm.finding}" if alarm.earlier_bundle else alarm.finding


def _quiet_message(summary: Summary | None, running: bool) -> str:
    if not summary:
        return f"{STOPPED.why} {STOPPED.what_to_do}"
    if condition := unmet(summary, running):
        return f"{condition.why} {condition.what_to_do.format(pool=summary.pool)}"
    earlier = f" Acknowledged earlier: {', '.join(summary.acknowledged)}." if summary.acknowledged else ""
    return f"No sign that the model does worse than its risk file allows.{earlier}"


def _table(summary: Summary) -> tuple[list[str], list[str]]:
    rows, extra = figure_rows(summary.recent) if summary.recent else ([], [])
    if summary.calibration:
        everyone, further = calibration_rows(summary.calibration)
        below_estimate = 3 if summary.recent and not summary.recent.trusted else 2
        rows[below_estimate:below_estimate], extra[1:1] = everyone, further
    count = summary.sessions
    sessions = f"{count.verified} verified, {count.waiting} waiting, {count.dropped} dropped"
    return [*rows, row("Sessions", sessions)], extra


def _sudo_row(sudo: SudoFigures) -> str:
    label = "In mixed ranges (SUDO)"
    if not sudo.trusted:
        return row(label, "cannot be trusted on unfamiliar inputs")
    return _share_row(label, sudo.mixed) if sudo.mixed else row(label, "not assessable yet")


def _share_row(label: str, share: Share) -> str:
    return row(label, f"{share.recent:.0%}", f"{share.reference:.0%}")


def _wrap(text: str, most_lines: int = 3) -> list[str]:
    return textwrap.wrap(text, WIDTH, max_lines=most_lines, placeholder="...")


def to_ascii(text: str) -> str:
    """Names from the recipe may have accents that the device's console lacks."""
    plain = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return "".join(plain).encode("ascii", "replace").decode()
