"""A decoded code in words and as JSON, for `decode` and for the fleet report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from math import floor, log10
from typing import Any

from nightround.metrics import METRICS
from nightround.report.code import CodedEpisode, Decoded, Reading, lines_of
from nightround.report.code.content import NO_SUDO, OTHER, SUDO_RANGES

# What the format's own names mean. A name that is not here speaks for itself.
_DIRECTIONS = {
    "above": "above its usual range",
    "below": "below its usual range",
    "missing": "missing more often than usual",
    "shifted": "shifted",
    "another size": "of another size",
    "another colour": "of another colour",
    "another rate": "sampled at another rate",
    "unknown code": "holding an unknown code",
    "stuck": "the same for every patient",
    OTHER: "changed",
}
_REASONS = {
    "stopped": "The monitor was not running.",
    "no_pool": "Too few sessions for an estimate.",
    "acknowledged": "Too few sessions since an alarm was acknowledged.",
    "restored": "Too few sessions since the device's database was restored.",
    "above_limit": "The estimate is above its limit.",
    "untrusted": "The estimate cannot be trusted on these inputs.",
    "backlog": "The monitor is not keeping up.",
    "silent": "The application has stopped sending sessions.",
    "few_patients": "The recent sessions come from too few patients.",
    "evidence": "The latest sessions look bad, with no alarm yet.",
    OTHER: "The device's screen gives the reason.",
}


@dataclass(frozen=True)
class Names:
    """What a bundle calls the things that a code only numbers."""

    model: str = ""
    inputs: Sequence[str | int] = ()
    groups: Sequence[str] = ()
    outputs: Sequence[str] = ()
    """By metric, as is `units`."""
    units: Sequence[str | None] = ()
    first_metric: Mapping[str, Any] | None = None
    """Its `kind`, `absolute`, `reference_error` and `limit`, as in a reading but exact."""


NO_NAMES = Names()


def error_text(error: float, absolute: bool) -> str:
    """With no more digits than the code carries."""
    if absolute:
        return f"{error:,.{max(0, 2 - floor(log10(error))) if error else 0}f}"
    percent = 100 * error
    return f"{percent:.0f}%" if percent >= 10 else f"{percent:.2g}%"


def metric_text(reading: Reading) -> str:
    if reading.absolute or reading.kind not in METRICS:
        return "absolute error" if reading.absolute else "shortfall of another metric"
    metric = METRICS[reading.kind]
    is_plain = metric.shortfall_label.endswith(metric.label)
    return metric.shortfall_label if is_plain else f"{metric.shortfall_label} (1 - {metric.label})"


def reason_text(reading: Reading) -> str:
    is_overtaken = reading.alarms and reading.reason in ("above_limit", "evidence")
    return _REASONS[reading.reason] if reading.reason and not is_overtaken else ""


def as_json(decoded: Decoded, names: Names = NO_NAMES) -> dict[str, Any]:
    reading = decoded.reading
    return {
        "ok": True,
        "code": decoded.code,
        "version": decoded.version,
        "corrected": sum(correction.characters for correction in decoded.corrections),
        "corrections": [asdict(correction) for correction in decoded.corrections],
        **vars(reading),
        "suspect": _named(decoded, "suspect", names.inputs),
        "group": _named(decoded, "group", names.groups),
        "measure": _named(decoded, "measure", names.outputs),
        "totals": reading.totals and reading.totals._asdict(),
        "episodes": [
            episode._asdict()
            | {
                "suspect": _named(decoded, "suspect", names.inputs, place),
                "group": _named(decoded, "group", names.groups, place),
            }
            for place, episode in enumerate(reading.episodes)
        ],
        "saturated": decoded.saturated,
    }


def as_text(decoded: Decoded, names: Names = NO_NAMES) -> str:
    reading = decoded.reading
    verdict = ["The copy is correct."]
    if decoded.corrections:
        verdict = [
            "The copy is readable, after these corrections:",
            *(f"  {correction}" for correction in decoded.corrections),
            *(
                f"{'It should read' * (number == 1):<17}{number}:  {line}"
                for number, line in enumerate(lines_of(decoded.code), 1)
            ),
        ]
    heading = [
        f"device {reading.device or 'unassigned'}",
        f"model {names.model} {reading.bundle_tag}" if names.model else f"bundle {reading.bundle_tag}",
        f"serial {_bounded(decoded, 'serial', str)}",
        "running" if reading.running else "stopped",
        reading.level,
    ]
    rows = (f"  {label:<21}{text}" for label, text in facts(decoded, names))
    return "\n".join([*verdict, "", "   ".join(heading), "", *rows])


def facts(decoded: Decoded, names: Names = NO_NAMES) -> list[tuple[str, str]]:
    """Labels and texts for all that the code knows, but for the device's identity and level."""
    reading = decoded.reading
    rows = {
        "Why": reason_text(reading),
        "Alarms": ", ".join(reading.alarms) or "none",
        "Acknowledged": ", ".join(reading.acknowledged),
        **_error_facts(decoded, names),
        "Verifier divergence": _bounded(decoded, "divergence", "{:g}x the reference".format),
        "Unfamiliar inputs": _bounded(decoded, "unfamiliar_share", "about {:.0%}".format),
        "Suspect input": suspect_text(decoded, names),
        **_sudo_facts(reading),
        "Calibration slope": _bounded(decoded, "slope", "{:g} (1 is ideal)".format),
        "Calibration offset": _bounded(decoded, "intercept", "{:g} (the intercept; 0 is ideal)".format),
        "Worst subgroup": _worst_group_text(decoded, names),
        **_total_facts(decoded),
    }
    episodes = (
        row for place in range(len(reading.episodes)) for row in _episode_facts(decoded, names, place)
    )
    return [(label, text) for label, text in (*rows.items(), *episodes) if text]


def suspect_text(decoded: Decoded, names: Names = NO_NAMES, episode: int | None = None) -> str:
    """Of the reading, or of one of its episodes."""
    if (direction := _part(decoded, episode).direction) is None:
        return ""
    moved = _DIRECTIONS.get(direction, f"{direction} than usual")
    return f"{_label(decoded, 'suspect', names.inputs, episode)}, {moved}"


def group_text(decoded: Decoded, names: Names = NO_NAMES, episode: int | None = None) -> str:
    return "" if _part(decoded, episode).group is None else _label(decoded, "group", names.groups, episode)


def _error_facts(decoded: Decoded, names: Names) -> dict[str, str]:
    reading = decoded.reading
    if reading.limit is None:
        return {"Estimated error": "none yet"}
    metric = metric_text(reading)
    if len(set(names.outputs)) > 1 or (reading.measure and not names.outputs):
        metric += f", {_label(decoded, 'measure', names.outputs)}"
    unit = _named(decoded, "measure", names.units)
    if reading.absolute and isinstance(unit, str) and unit:
        metric += f", in {unit}"

    def error(name: str) -> str:
        return _bounded(decoded, name, lambda value: error_text(value, reading.absolute))

    estimate = f"{error('estimated_error')} ({error('error_low')} to {error('error_high')})"
    return {
        "Metric": "" if metric == metric_text(Reading()) else metric,
        "Estimated error": "none yet" if reading.estimated_error is None else estimate,
        "Limit": f"{error('limit')} (reference {error('reference_error')})",
        "Observed error": error("observed_error"),
    }


def _total_facts(decoded: Decoded) -> dict[str, str]:
    reading, verified = decoded.reading, _bounded(decoded, "sessions", "{:,} verified".format)
    if not (totals := reading.totals):
        dropped = f"up to {reading.dropped_share:.0%}" if reading.dropped_share else "none"
        return {"Sessions": f"{verified}, {dropped} dropped"}
    return {
        "Sessions": f"{verified}, {f'about {totals.dropped:,}' if totals.dropped else 'none'} dropped",
        "Days unable to see": f"about {totals.blind_days:,}" if totals.blind_days else "",
        "Written by": f"release {totals.release}, installation {totals.installation}",
    }


def _episode_facts(decoded: Decoded, names: Names, place: int) -> list[tuple[str, str]]:
    reading = decoded.reading
    episode, number = reading.episodes[place], reading.episode_count - len(reading.episodes) + place + 1
    peak = _bounded(decoded, "peak_rise", "{:g}x the tolerance".format, place)
    group, length = (
        group_text(decoded, names, place),
        f"{episode.sessions:,} sessions " * bool(episode.sessions),
    )
    return [
        (f"Episode {number}", f"{episode.level} {episode.alarm}, {episode.state}"),
        ("", f"{length}from about session {episode.first_session:,}"),
        ("", f"error up by {peak} at its peak" if episode.peak_rise else ""),
        ("", suspect_text(decoded, names, place) or (group and f"subgroup {group}")),
    ]


def _sudo_facts(reading: Reading) -> dict[str, str]:
    if reading.sudo == NO_SUDO:
        return {}
    ranges: dict[str, list[str]] = {"mixed": [], "reliable": [], "not assessable": []}
    for verdict, run in groupby(range(SUDO_RANGES), reading.sudo.__getitem__):
        places = list(run)
        ranges[verdict].append(f"{places[0] / SUDO_RANGES:g}-{(places[-1] + 1) / SUDO_RANGES:g}")
    return {f"SUDO {verdict}": ", ".join(spans) for verdict, spans in ranges.items()}


def _worst_group_text(decoded: Decoded, names: Names) -> str:
    """A subgroup's pools fill more slowly, so its figure can lag behind everyone's."""
    if decoded.reading.group is None:
        return ""
    rise = _bounded(decoded, "group_rise", "{:g}x the tolerance".format)
    change = f"up {rise}" if decoded.reading.group_rise else "no rise"
    return f"{group_text(decoded, names)}, {change} over its own, longer period"


def _part(decoded: Decoded, episode: int | None) -> Reading | CodedEpisode:
    return decoded.reading if episode is None else decoded.reading.episodes[episode]


def _bound(decoded: Decoded, name: str, episode: int | None) -> str:
    return decoded.saturated.get(name if episode is None else f"episodes.{episode}.{name}", "")


def _bounded(decoded: Decoded, name: str, show: Callable[[float], str], episode: int | None = None) -> str:
    value = getattr(_part(decoded, episode), name)
    return "" if value is None else f"{_bound(decoded, name, episode)} {show(value)}".lstrip()


def _named(
    decoded: Decoded, name: str, names: Sequence[str | int | None], episode: int | None = None
) -> str | int | None:
    """The name for an index, unless the index may stand for a later one too."""
    index: int | None = getattr(_part(decoded, episode), name)
    if index is None or index >= len(names) or (_bound(decoded, name, episode) and index < len(names) - 1):
        return index
    return names[index]


def _label(decoded: Decoded, name: str, names: Sequence[str | int], episode: int | None = None) -> str:
    label = _named(decoded, name, names, episode)
    if isinstance(label, str):
        return f'"{label}"'
    return f"index {label}" + (" or later" if _bound(decoded, name, episode) else "")
