"""The findings in words and numbers that a quality manager can read."""

import math

from nightround.bundle.manifest import Manifest
from nightround.vocabulary import MeasureKind
from nightround_models.stressing.mixes import OUTCOMES
from nightround_models.stressing.study import Study
from nightround_models.stressing.trial import RUNS, Figures, Result, Verdict

VERDICTS = {
    Verdict.CAUGHT: "caught",
    Verdict.WARNED: "warning only",
    Verdict.MISSED: "missed",
    Verdict.EARLY: "early alert",
    Verdict.NEEDLESS: "needless alert",
    Verdict.TOLERATED: "tolerable",
}
MEASURES = {
    MeasureKind.ERROR: "error",
    MeasureKind.SENSITIVITY: "missed positives",
    MeasureKind.SPECIFICITY: "false positives",
}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def measure_name(manifest: Manifest, index: int) -> str:
    measure = manifest.metrics[index]
    return (
        f"{measure.output} {MEASURES[measure.kind]}" if len(manifest.outputs) > 1 else MEASURES[measure.kind]
    )


def amount(manifest: Manifest, index: int, value: float, unit: bool = True) -> str:
    """With digits enough to show a tenth of the tolerance."""
    measure = manifest.metrics[index]
    output = manifest.outputs[manifest.output_index(measure.output)]
    if output.kind != "regression":
        return f"{100 * value:.{_digits(100 * measure.tolerance)}f}{'%' * unit}"
    text = f"{value:.2g}" if value > 1e6 * measure.tolerance else f"{value:.{_digits(measure.tolerance)}f}"
    return f"{text} {output.unit * unit}".strip()


def one_in(rate: float) -> str:
    return f"1 in {float(f'{1 / rate:.2g}'):,.0f}"


def headline(study: Study) -> str:
    tried, harmful = counted(len(study.results), "fault") + " and shifts", len(study.harmful)
    if not harmful:
        return f"None of the {tried} that were tried takes the model beyond its tolerance."
    caught = len(study.with_verdict(Verdict.CAUGHT))
    delay = f", after a median of {study.median_delay:,} sessions" if caught else ""
    return (
        f"Of {tried} tried, {harmful} take{'s' * (harmful == 1)} the model beyond its tolerance. "
        f"The monitor raises an ALERT for {caught or 'none'} of these{delay}."
    )


def harm(manifest: Manifest, figures: Figures) -> str:
    if figures.true is None:
        return "The model gives no usable answer."
    index = figures.measure
    before, after = (
        amount(manifest, index, value) for value in (manifest.metrics[index].reference, figures.true)
    )
    seen = "" if figures.estimate is None else f", estimated at {amount(manifest, index, figures.estimate)}"
    name = measure_name(manifest, index)
    return f"{name[0].upper()}{name[1:]} {before} → {after}{seen}."


def response(result: Result) -> str:
    """What the monitor did about a shift that it did not reliably catch."""
    often = [name for name, raised in result.alarms.items() if raised.runs > RUNS / 2]
    parts = [f"Raises {' and '.join(often)}."] if often and result.verdict is Verdict.WARNED else []
    if result.kind == OUTCOMES:
        parts.append("Only late outcomes can show this.")
    if result.alert:
        parts.append(f"ALERT in only {result.alert.runs} of {RUNS} runs.")
    return " ".join(parts)


def _digits(tolerance: float) -> int:
    return max(0, 1 - math.floor(math.log10(tolerance) + 1e-9))
