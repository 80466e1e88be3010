"""What the figures mean, in words for a quality manager."""

from nightround.report.code import Reading
from nightround.report.code.describe import (
    NO_NAMES,
    error_text,
    group_text,
    metric_text,
    reason_text,
    suspect_text,
)
from nightround_fleet.alarm_kinds import alarm_kind
from nightround_fleet.dates import in_words
from nightround_fleet.devices import Concern, FleetDevice
from nightround_fleet.episodes import FleetEpisode
from nightround_fleet.findings import DeviceFinding
from nightround_fleet.fleet_report import FleetReport
from nightround_fleet.records import Entry, counted
from nightround_fleet.trends import (
    FEWEST_INTERVALS_FOR_A_TREND,
    BundleChange,
    BundleHistory,
    Mean,
    mean_of,
)

CONCERNS = {
    Concern.ALERT: "probably unreliable",
    Concern.WATCH: "something changed",
    Concern.EPISODE: "past, not investigated",
    Concern.RISEN: "error up, no alert yet",
    Concern.UNKNOWN: "monitor cannot tell",
    Concern.FLAGGED: "gap in the record",
    Concern.OVERDUE: "visit is late",
    Concern.OK: "nothing to do",
}


def headline(report: FleetReport) -> str:
    total, wanting = len(report.devices), len(report.devices) - report.counts[Concern.OK]
    if not total:
        return "The ledger has no device in service."
    if not wanting:
        return f"None of {counted(total, 'device')} needs attention." if total > 1 else "The device is OK."
    return f"{wanting:,} of {counted(total, 'device')} need{'s' * (wanting == 1)} attention."


def period_text(report: FleetReport) -> str:
    return f"{in_words(report.period.first)} to {in_words(report.period.last)}"


def overview(report: FleetReport) -> str:
    exposures = [device.exposure for device in report.everyone]
    said = [f"{counted(sum(each.sessions for each in exposures), 'session')} were verified in the period."]
    episodes = [each for _, each in report.episodes if report.period.overlaps(each.began, each.ended)]
    if episodes:
        sessions = sum(each.episode.coded.sessions for each in episodes if each.episode)
        settled = sum(each.is_settled for each in episodes)
        said.append(
            f"{counted(episodes, 'episode')} touched about {counted(sessions, 'session')}; "
            f"{settled or 'none'} {'have' if settled > 1 else 'has'} been investigated."
        )
    else:
        said.append("No code tells of an episode.")
    if blind := [each.blind_days for each in exposures if each.blind_days]:
        said.append(
            f"{counted(blind, 'device')} went unmonitored, for about {counted(sum(blind), 'day')} in all."
        )
    return " ".join(said)


def bundle_name(report: FleetReport, tag: str) -> str:
    return f"{report.names[tag].model} {tag}" if tag in report.names else tag


def alarm_text(name: str) -> str:
    return alarm_kind(name).headline


def suspect_of(report: FleetReport, device: FleetDevice) -> str:
    return suspect_text(device.entry.decoded, report.names_of(device.entry)) if device.entry else ""


def reasons(report: FleetReport, device: FleetDevice) -> list[str]:
    """Why the device is ranked where it is. Its flags speak for themselves."""
    if not device.entry:
        return ["No code has come from this device."]
    reading = device.entry.reading
    said = []
    if reading.alarms:
        gravest, *others = reading.alarms
        said = [
            alarm_text(gravest),
            f"Also {', '.join(others)}." * bool(others),
            _observed_text(device.entry),
        ]
    if suspect := suspect_of(report, device):
        said.append(f"Suspect input: {suspect}.")
    if Concern.RISEN in device.concerns and not reading.reason:
        said.append("The estimated error has risen.")
    if not (suspect and reading.running):  # it would only repeat that the inputs are unfamiliar
        said.append(reason_text(reading) or _reason_in_version_1(reading))
    if past := device.past_episodes:
        said.append(f"{counted(past, 'earlier episode')} not yet investigated.")
    elif reading.acknowledged and not reading.totals:
        said.append(f"Acknowledged on site: {', '.join(reading.acknowledged)}.")
    if device.status is Concern.OVERDUE:
        said.append("OK at the last visit, and unseen since.")
    if device.entry is not device.entries[-1]:
        said.append(f"Shown is entry {device.entry.id} of {in_words(device.entry.visited)}, the worse one.")
    return list(filter(None, said))


def error_of(entry: Entry, name: str) -> str:
    """One of the entry's errors, with no more digits than the code carries."""
    if (error := getattr(entry.reading, name)) is None:
        return ""
    sign = {"at least": "\u2265 ", "at most": "\u2264 "}.get(entry.decoded.saturated.get(name, ""), "")
    return sign + error_text(error, entry.reading.absolute)


def episode_cause(report: FleetReport, episode: FleetEpisode) -> str:
    entry, place = episode.fullest
    names = report.names.get(episode.bundle_tag, NO_NAMES)
    if suspect := suspect_text(entry.decoded, names, place):
        return f"Input {suspect}"
    return f"Subgroup {group}" if (group := group_text(entry.decoded, names, place)) else ""


def episode_peak(report: FleetReport, episode: FleetEpisode) -> str:
    entry, place = episode.fullest
    bound = "\u2265 " * (f"episodes.{place}.peak_rise" in entry.decoded.saturated)
    if not (rise := episode.coded.peak_rise):
        return "no rise" if episode.coded.sessions else "not known"
    return bound + rise_text(report, episode.bundle_tag, rise)


def rise_text(report: FleetReport, tag: str, rise: float) -> str:
    return report.scales[tag].text(rise) if tag in report.scales else f"{rise:+.1f} tolerances"


def mean_text(report: FleetReport, tag: str, mean: Mean) -> str:
    ends = [rise_text(report, tag, end) for end in (mean.low, mean.high) if end is not None]
    return rise_text(report, tag, mean.value) + f" ({' to '.join(ends)})" * bool(ends)


def mean_error_text(report: FleetReport, device: FleetDevice) -> str:
    """One figure for each bundle that the device has run."""
    means = device.mean_rises()
    return ", then ".join(rise_text(report, tag, rise) for tag, rise in means.items())


def disposition(finding: DeviceFinding) -> str:
    if not (done := finding.investigation):
        return "Not investigated"
    said = f"{done.who} on {in_words(done.at[:10])}. Cause: {done.cause.rstrip('.')}. Action: {done.action}"
    return f"Worse since it was investigated by {said}" if finding.has_worsened else f"Investigated by {said}"


def finding_text(report: FleetReport, finding: DeviceFinding) -> str:
    if not (episode := finding.episode):
        return finding.text
    coded, cause = episode.coded, episode_cause(report, episode)
    size = f", about {counted(coded.sessions, 'session')}, peak {episode_peak(report, episode)}"
    said = f"Episode from about {in_words(episode.began)}: {coded.level} {coded.alarm}, {coded.state}"
    return f"{said}{size * bool(coded.sessions)}.{f' {cause}.' * bool(cause)}"


def trend_text(report: FleetReport, history: BundleHistory) -> str:
    if not (trend := history.trend):
        return f"No test for a trend: it needs {FEWEST_INTERVALS_FOR_A_TREND} codes from one device."
    slope = f"{trend.slope:+.2f} tolerances"
    if scale := report.scales.get(history.tag):
        slope = scale.change_text(scale.error(trend.slope) - scale.reference) + " points" * (
            not scale.absolute
        )
    verdict = ("Rising" if trend.slope > 0 else "Falling") if trend.is_significant else "No clear trend"
    p = "p < 0.001" if trend.p < 0.001 else f"p = {trend.p:.2g}"
    return f"{verdict}: {slope} a year (regional Kendall test on {counted(trend.devices, 'device')}, {p})."


def change_text(report: FleetReport, change: BundleChange) -> str:
    """Only bundles with the same first metric can be compared."""
    old, new = report.scales.get(change.old), report.scales.get(change.new)
    if not (old and new) or old.label != new.label:
        return "not comparable"
    pairs = zip(change.before, change.after, strict=True)
    mean = mean_of([new.error(after) - old.error(before) for before, after in pairs])
    ends = [new.change_text(end) for end in (mean.low, mean.high) if end is not None]
    return (
        new.change_text(mean.value) + " points" * (not new.absolute) + f" ({' to '.join(ends)})" * bool(ends)
    )


def _observed_text(entry: Entry) -> str:
    """Outcomes can raise an alarm by being better than the model says, too."""
    if (rise := entry.reading.in_tolerances(entry.reading.observed_error)) is None:
        return ""
    where = (
        "above the limit" if rise > 1 else "within the limit" if rise > 0 else "no higher than the reference"
    )
    bound = error_of(entry, "limit" if rise > 0 else "reference_error")
    return f"Observed {metric_text(entry.reading)} {error_of(entry, 'observed_error')}, {where} of {bound}."


def _reason_in_version_1(reading: Reading) -> str:
    if not reading.running:
        return reason_text(Reading(reason="stopped"))
    return reason_text(Reading(reason="no_pool")) if reading.estimated_error is None else ""
