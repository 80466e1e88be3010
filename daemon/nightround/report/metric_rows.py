"""The screen's rows for estimated and observed metrics."""

import math

from nightround.engine.figures import Estimate
from nightround.metrics import METRICS
from nightround.outcomes.observed import Calibration, Observed

LABEL_WIDTH = 27


def estimate_row(estimate: Estimate, several_outputs: bool) -> str:
    figures = [estimate.value, estimate.low, estimate.high, estimate.reference, estimate.limit]
    tolerance = abs(estimate.limit - estimate.reference)
    value, low, high, reference, limit = (_number(each, estimate.unit, tolerance) for each in figures)
    unit = "%" if estimate.unit is None else ""
    whose = [
        *([estimate.output] if several_outputs else []),
        *([estimate.label] if estimate.label else []),
        *([f"group {estimate.group.name}"] if estimate.group else []),
    ]
    label = (
        f"Est. {estimate.metric.label}, {', '.join(whose)}" if whose else f"Estimated {estimate.metric.label}"
    )
    return row(
        label, f"{value}{unit} ({low}-{high})", f"{reference}{unit}", f"{limit}{unit} {estimate.unit or ''}"
    )


def calibration_rows(calibration: Calibration) -> tuple[list[str], list[str]]:
    """The rows that are always shown, and further ones: the worst subgroup first, then the other metrics."""

    def shown(value: float) -> str:
        unit = calibration.unit
        return f"{value:.0%}" if unit is None else f"{value:.3g} {unit}".rstrip()

    def line(seen: Observed) -> list[str]:
        return [] if seen.slope is None else [f"slope {seen.slope:.2f}, intercept {seen.intercept:+.2f}"]

    label = f"Observed error, {calibration.output}" if calibration.output else "Observed error"
    lately = f"{shown(calibration.observed_error)} lately ({calibration.outcomes} outcomes in all)"
    groups = [
        row(f"Observed error, group {name}", ", ".join([f"{shown(seen.observed_error)} lately", *line(seen)]))
        for name, seen in calibration.groups.items()
    ]
    metrics = [
        row(
            ", ".join([f"Observed {METRICS[each.kind].label}", *filter(None, [each.label])]),
            f"{shown(each.value)} lately",
        )
        for each in calibration.metrics
    ]
    always = [row(label, lately), *(row("Calibration", text) for text in line(calibration))]
    return always, [*groups[:1], *metrics, *groups[1:]]


def _number(value: float, unit: str | None, tolerance: float) -> str:
    """In steps of at most a fifth of the tolerance for a percentage, and a twentieth otherwise."""
    scale, steps = (100, 4.9) if unit is None else (1, 19.9)
    return f"{value * scale:.{max(0, math.ceil(-math.log10(tolerance * scale / steps)))}f}"


def row(label: str, recent: str, reference: str = "", limit: str = "") -> str:
    return f"  {label[:LABEL_WIDTH]:<{LABEL_WIDTH}} {recent:<21} {reference:<11} {limit}".rstrip()[:80]
