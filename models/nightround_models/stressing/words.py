"""The findings in words and numbers that a quality manager can read."""

from nightround.bundle.manifest import Manifest
from nightround_models.stressing.mixes import OUTCOMES
from nightround_models.stressing.runs import RUNS, ShiftResult, ShiftVerdict

VERDICTS = {
    ShiftVerdict.CAUGHT: "caught",
    ShiftVerdict.WARNED: "warning only",
    ShiftVerdict.MISSED: "missed",
    ShiftVerdict.EARLY: "early alert",
    ShiftVerdict.NEEDLESS: "needless alert",
    ShiftVerdict.TOLERATED: "tolerable",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def metric_name(manifest: Manifest, index: int) -> str:
    metric = manifest.metrics[index]
    output = manifest.outputs[manifest.output_index(metric.output)]
    name = f"{metric.metric.label} of {label}" if (label := metric.label_in(output)) else metric.metric.label
    return f"{output.name} {name}" if len(manifest.outputs) > 1 else name


def amount(manifest: Manifest, index: int, value: float, bare: bool = False) -> str:
    metric = manifest.metrics[index]
    return manifest.outputs[manifest.output_index(metric.output)].task.format_error(
        value, metric.tolerance, bare
    )


def at_rise(manifest: Manifest, index: int, rise: float) -> str:
    """The metric's own value, that many tolerances worse than the reference."""
    metric = manifest.metrics[index]
    return amount(manifest, index, metric.metric.value(metric.reference + rise * metric.tolerance))


def one_in(rate: float) -> str:
    return f"1 in {float(f'{1 / rate:.2g}'):,.0f}"


def harm(manifest: Manifest, shift: ShiftResult) -> str:
    figures, index = shift.worst, shift.worst.measure
    if figures.true is None:
        return "The model gives no usable answer."
    name = metric_name(manifest, index)
    change = (
        f"{name[0].upper()}{name[1:]} {at_rise(manifest, index, 0)} → {amount(manifest, index, figures.true)}"
    )
    seen = "" if figures.estimate is None else f", estimated at {amount(manifest, index, figures.estimate)}"
    refused = f" The model refuses {shift.refused:.0%} of sessions." if shift.refused >= 0.005 else ""
    return f"{change}{seen}.{refused}"


def response(shift: ShiftResult) -> str:
    """What the monitor did about a shift that it did not reliably catch."""
    often = [name for name, raised in shift.alarms.items() if raised.runs > RUNS / 2]
    parts = [f"Raises {', '.join(often)}."] if often and shift.verdict is ShiftVerdict.WARNED else []
    if shift.kind == OUTCOMES:
        parts.append("Only late outcomes can show this.")
    if shift.alert:
        parts.append(f"ALERT in only {shift.alert.runs} of {RUNS} runs.")
    return " ".join(parts)


def admission(shift: ShiftResult) -> str:
    """Whether the monitor owns up to an estimate that is too good."""
    if shift.worst.covered:
        return "The interval holds the truth."
    if not shift.trusted:
        return "The screen says that the estimate is unsure."
    return f"The screen shows {'an' if shift.alarms else 'no'} alarm, and no doubt of the estimate."
