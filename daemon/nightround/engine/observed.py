"""What late outcomes have shown, for the summary."""

from nightround.bundle.manifest import Manifest
from nightround.engine.figures import Calibration, Observed
from nightround.outcomes.tracker import OutcomeReport


def calibration(reports: list[OutcomeReport | None], manifest: Manifest) -> Calibration | None:
    """Of the output whose observed error has risen most."""
    known = [(index, report) for index, report in enumerate(reports) if report]
    if not known:
        return None

    def rise(index: int, report: OutcomeReport) -> float:
        return (report.recent_error - manifest.metrics[index].reference) / manifest.metrics[index].tolerance

    index, report = max(known, key=lambda pair: rise(*pair))
    worst_first = sorted(report.groups.items(), key=lambda named: -named[1].recent_error)
    return Calibration(
        **dict(_observed(report)),
        measure=index,
        output=manifest.outputs[index].name if len(manifest.outputs) > 1 else None,
        unit=manifest.outputs[index].task.error_unit,
        groups={name: _observed(group) for name, group in worst_first},
    )


def _observed(report: OutcomeReport) -> Observed:
    return Observed(
        outcomes=report.sessions, observed_error=report.recent_error, **dict(report.revision or {})
    )
