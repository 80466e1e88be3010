"""Chooses what of a summary goes on paper."""

from dataclasses import replace

from nightround.engine.figures import Estimate
from nightround.engine.history import Episode
from nightround.engine.summary import Recent, Summary
from nightround.outcomes.observed import Calibration
from nightround.report.code import CodedEpisode, CodedTotals, Reading

RELEASE = "0.2"  # a test holds it to the package's version, which is slow to look up


def paper_reading(summary: Summary, *, device: int, serial: int, running: bool) -> Reading:
    totals = summary.totals
    # The filling pool's sessions count at the mean, so that the sum can be divided by those verified.
    rise_sum = totals.rise_sum * totals.verified / totals.pooled if totals.pooled else 0
    reading = Reading(
        device=device,
        bundle_tag=summary.tag,
        serial=serial,
        level=summary.level(running),
        reason=summary.reason(running),
        running=running,
        alarms=tuple(alarm.name for alarm in summary.alarms),
        acknowledged=tuple(summary.acknowledged),
        sessions=totals.verified,
        totals=CodedTotals(
            summary.installation, RELEASE, totals.dropped, totals.days, totals.blind_days, rise_sum
        ),
        episodes=tuple(_coded(episode, totals.days) for episode in summary.episodes),
        episode_count=summary.episodes[-1].number if summary.episodes else 0,
    )
    if summary.recent:
        reading = _with_recent(reading, summary.recent)
    if calibration := summary.calibration:
        observed = _observed(calibration, summary.recent.estimates[0]) if summary.recent else None
        reading = replace(
            reading, slope=calibration.slope, intercept=calibration.intercept, observed_error=observed
        )
    return reading


def _observed(calibration: Calibration, worst: Estimate) -> float | None:
    """The same metric as the estimate, so that the two can be compared."""
    if worst.index == calibration.measure:
        return calibration.observed_error
    return next(
        (worst.metric.value(each.value) for each in calibration.metrics if each.index == worst.index), None
    )


def _coded(episode: Episode, today: int) -> CodedEpisode:
    return CodedEpisode(
        first_session=episode.first_session,
        sessions=episode.sessions,
        days_ago=today - episode.first_day,
        peak_rise=episode.peak_rise or 0,
        alarm=episode.alarms[0],
        level=episode.level,
        state=episode.state,
        suspect=episode.suspect.index if episode.suspect and episode.direction else None,
        direction=episode.direction,
        group=episode.group.index if episode.group else None,
    )


def _with_recent(reading: Reading, recent: Recent) -> Reading:
    worst = recent.estimates[0].as_shortfall()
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
