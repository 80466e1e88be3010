"""Chooses what of a summary goes on paper."""

from dataclasses import replace

from nightround.engine.summary import Recent, Summary
from nightround.report.code import CodedTotals, Reading

RELEASE = "0.2"  # a test holds it to the package's version, which is slow to look up


def paper_reading(summary: Summary, *, device: int, serial: int, running: bool) -> Reading:
    sessions, suspicious = summary.sessions, summary.alarm_with_suspect
    reading = Reading(
        device=device,
        bundle_tag=summary.tag,
        serial=serial,
        level=summary.level(running),
        running=running,
        alarms=tuple(alarm.name for alarm in summary.alarms),
        acknowledged=tuple(summary.acknowledged),
        sessions=sessions.verified,
        totals=CodedTotals(release=RELEASE, dropped=sessions.dropped),
    )
    if suspicious and suspicious.suspect and suspicious.direction:
        reading = replace(reading, suspect=suspicious.suspect.index, direction=suspicious.direction)
    if summary.recent:
        reading = _with_recent(reading, summary.recent)
    if calibration := summary.calibration:
        comparable = summary.recent is not None and summary.recent.estimates[0].index == calibration.measure
        observed = calibration.observed_error if comparable else None
        reading = replace(
            reading, slope=calibration.slope, intercept=calibration.intercept, observed_error=observed
        )
    return reading


def _with_recent(reading: Reading, recent: Recent) -> Reading:
    worst = recent.estimates[0]
    reading = replace(
        reading,
        measure=worst.index,
        kind=worst.kind,
        absolute=worst.unit is not None,
        limit=worst.limit,
        reference_error=worst.reference,
        estimated_error=worst.value,
        error_low=worst.low,
        error_high=worst.high,
        divergence=recent.divergence,
        unfamiliar_share=recent.unfamiliar.recent,
        sudo=tuple(recent.sudo.verdicts) if recent.sudo and recent.sudo.trusted else reading.sudo,
    )
    if recent.subgroups and (group := recent.subgroups[0].group):
        reading = replace(reading, group=group.index, group_rise=recent.subgroups[0].rise)
    return reading
