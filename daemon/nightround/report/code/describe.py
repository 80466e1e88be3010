"""A decoded code in words and as JSON, for `decode` and for the fleet report."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from math import floor, log10
from typing import Any

from nightround.report.code import Decoded, Reading, lines_of
from nightround.report.code.reading import SUDO_RANGES
from nightround.vocabulary import Direction, MeasureKind

_MEASURES = {
    MeasureKind.ERROR: "error",
    MeasureKind.SENSITIVITY: "missed positives (1 - sensitivity)",
    MeasureKind.SPECIFICITY: "false positives (1 - specificity)",
}
_DIRECTIONS = {
    Direction.ABOVE: "above its usual range",
    Direction.BELOW: "below its usual range",
    Direction.MORE_VARIABLE: "more variable than usual",
    Direction.FLATTER: "flatter than usual",
    Direction.MISSING: "missing more often than usual",
}


@dataclass(frozen=True)
class Names:
    """What a bundle calls the things that a code only numbers."""

    model: str = ""
    inputs: Sequence[str | int] = ()
    groups: Sequence[str] = ()
    outputs: Sequence[str] = ()
    """By measure, as is `units`."""
    units: Sequence[str | None] = ()


NO_NAMES = Names()


def error_text(error: float, absolute: bool) -> str:
    """With no more digits than the code carries."""
    if absolute:
        return f"{error:,.{max(0, 2 - floor(log10(error))) if error else 0}f}"
    percent = 100 * error
    return f"{percent:.0f}%" if percent >= 10 else f"{percent:.2g}%"


def measure_text(kind: MeasureKind, absolute: bool) -> str:
    return "absolute error" if absolute else _MEASURES[kind]


def as_json(decoded: Decoded, names: Names = NO_NAMES) -> dict[str, Any]:
    reading = decoded.reading
    return {
        "ok": True,
        "code": decoded.code,
        "corrected": sum(correction.characters for correction in decoded.corrections),
        "corrections": [asdict(correction) for correction in decoded.corrections],
        **vars(reading),
        "suspect": _named(decoded, "suspect", names.inputs),
        "group": _named(decoded, "group", names.groups),
        "measure": _named(decoded, "measure", names.outputs),
        "saturated": decoded.saturated,
    }


def as_text(decoded: Decoded, names: Names = NO_NAMES) -> str:
    reading = decoded.reading
    if decoded.corrections:
        first, second = lines_of(decoded.code)
        verdict = [
            "The copy is readable, after these corrections:",
            *(f"  {correction}" for correction in decoded.corrections),
            f"It should read   1:  {first}",
            f"                 2:  {second}",
        ]
    else:
        verdict = ["The copy is correct."]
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
        "Alarms": ", ".join(reading.alarms) or "none",
        "Acknowledged": ", ".join(reading.acknowledged),
        **_error_facts(decoded, names),
        "Verifier divergence": _bounded(decoded, "divergence", "{:g}x the reference".format),
        "Unfamiliar inputs": _bounded(decoded, "unfamiliar_share", "about {:.0%}".format),
        "Suspect input": suspect_text(decoded, names),
        **_sudo_facts(reading),
        "Calibration slope": _bounded(decoded, "slope", "{:g} (1 is ideal)".format),
        "Calibration offset": _bounded(decoded, "intercept", "{:g} (the intercept; 0 is ideal)".format),
        "Worst subgroup": _group_text(decoded, names),
        "Sessions": _bounded(decoded, "sessions", "{:,} verified, ".format)
        + (f"up to {reading.dropped_share:.0%} dropped" if reading.dropped_share else "none dropped"),
    }
    return [(label, text) for label, text in rows.items() if text]


def suspect_text(decoded: Decoded, names: Names = NO_NAMES) -> str:
    if decoded.reading.direction is None:
        return ""
    return f"{_label(decoded, 'suspect', names.inputs)}, {_DIRECTIONS[decoded.reading.direction]}"


def _error_facts(decoded: Decoded, names: Names) -> dict[str, str]:
    reading = decoded.reading
    if reading.limit is None:
        return {"Estimated error": "none yet"}
    measure = measure_text(reading.kind, reading.absolute)
    if len(set(names.outputs)) > 1 or (reading.measure and not names.outputs):
        measure += f", {_label(decoded, 'measure', names.outputs)}"
    unit = _named(decoded, "measure", names.units)
    if reading.absolute and isinstance(unit, str) and unit:
        measure += f", in {unit}"

    def error(name: str) -> str:
        return _bounded(decoded, name, lambda value: error_text(value, reading.absolute))

    estimate = f"{error('estimated_error')} ({error('error_low')} to {error('error_high')})"
    return {
        "Measure": "" if measure == "error" else measure,
        "Estimated error": "none yet" if reading.estimated_error is None else estimate,
        "Limit": f"{error('limit')} (reference {error('reference_error')})",
        "Observed error": error("observed_error"),
    }


def _sudo_facts(reading: Reading) -> dict[str, str]:
    if set(reading.sudo) == {"not assessable"}:
        return {}
    ranges: dict[str, list[str]] = {"mixed": [], "reliable": [], "not assessable": []}
    for verdict, run in groupby(range(SUDO_RANGES), reading.sudo.__getitem__):
        places = list(run)
        ranges[verdict].append(f"{places[0] / SUDO_RANGES:g}-{(places[-1] + 1) / SUDO_RANGES:g}")
    return {f"SUDO {verdict}": ", ".join(spans) for verdict, spans in ranges.items()}


def _group_text(decoded: Decoded, names: Names) -> str:
    if decoded.reading.group is None:
        return ""
    rise = _bounded(decoded, "group_rise", "{:g}x the tolerance".format)
    change = f"error up by {rise}" if decoded.reading.group_rise else "no rise in error"
    return f"{_label(decoded, 'group', names.groups)}, {change}"


def _bounded(decoded: Decoded, name: str, show: Callable[[float], str]) -> str:
    value = getattr(decoded.reading, name)
    return "" if value is None else f"{decoded.saturated.get(name, '')} {show(value)}".lstrip()


def _named(decoded: Decoded, name: str, names: Sequence[str | int | None]) -> str | int | None:
    """The name for an index, unless the index may stand for a later one too."""
    index: int | None = getattr(decoded.reading, name)
    if index is None or index >= len(names) or (name in decoded.saturated and index < len(names) - 1):
        return index
    return names[index]


def _label(decoded: Decoded, name: str, names: Sequence[str | int]) -> str:
    label = _named(decoded, name, names)
    if isinstance(label, str):
        return f'"{label}"'
    return f"index {label}" + (" or later" if name in decoded.saturated else "")
