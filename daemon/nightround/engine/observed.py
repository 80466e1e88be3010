"""What late outcomes have shown, for the summary."""

from nightround.bundle.manifest import Manifest
from nightround.outcomes.observed import Calibration


def calibration(reports: list[Calibration | None], manifest: Manifest) -> Calibration | None:
    """Of the output whose observed error has risen most."""

    def rise(report: Calibration) -> float:
        error = manifest.metrics[report.measure]
        return (report.observed_error - error.reference) / error.tolerance

    return max(filter(None, reports), key=rise, default=None)
