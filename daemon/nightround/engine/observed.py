"""What late outcomes have shown, for the summary."""

import math

from nightround.bundle.manifest import Manifest
from nightround.engine.estimates import worst_first
from nightround.engine.figures import Estimate
from nightround.engine.summary import Recent
from nightround.outcomes.observed import Calibration


def calibration(reports: list[Calibration | None], manifest: Manifest) -> Calibration | None:
    """Of the output whose observed error has risen most."""

    def rise(report: Calibration) -> float:
        error = manifest.metrics[report.measure]
        return (report.observed_error - error.reference) / error.tolerance

    return max(filter(None, reports), key=rise, default=None)


def yielding(figures: Recent, reports: list[Calibration | None]) -> Recent:
    """While `calibration` is raised, an estimate gives way to outcomes that are worse than its interval.

    Never to better ones: outcomes come late, and may be from before a fault.
    """
    seen: dict[int, float] = {}
    for report in filter(None, reports):
        seen |= {report.measure: report.observed_error} | {each.index: each.value for each in report.metrics}

    def corrected(estimate: Estimate) -> Estimate:
        value = seen.get(estimate.index, estimate.value)
        shift = value - estimate.value
        if estimate.metric.higher_is_better and value < estimate.low:
            return estimate.model_copy(update={"value": value, "low": max(estimate.low + shift, 0)})
        if not estimate.metric.higher_is_better and value > estimate.high:
            high = min(estimate.high + shift, 1 if estimate.unit is None else math.inf)
            return estimate.model_copy(update={"value": value, "high": high})
        return estimate

    return figures.model_copy(update={"estimates": worst_first(list(map(corrected, figures.estimates)))})
