"""What a stress test found."""

import textwrap
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median_high
from typing import Any

import numpy as np

from nightround.bundle.manifest import Manifest
from nightround_models.results import Result
from nightround_models.stressing.false_alarms import FalseAlarms
from nightround_models.stressing.plan import Plan
from nightround_models.stressing.runs import RUNS, ShiftResult, ShiftVerdict
from nightround_models.stressing.words import counted


@dataclass(frozen=True)
class StressedData:
    """The labelled data that the shifts were put into."""

    file: str | None
    sha256: str
    is_reference: bool
    sessions: int
    subjects: int
    sessions_in_file: int


@dataclass(frozen=True)
class StressResult(Result):
    manifest: Manifest
    data: StressedData
    plan: Plan
    seed: int
    stream_length: int
    unchanged: ShiftResult
    shifts: list[ShiftResult]
    false_alarms: list[FalseAlarms]
    stand_in: bool
    """The certified model was not at hand, so a network that imitates it answered the faulty inputs."""
    report: Path | None = None

    def with_verdict(self, *verdicts: ShiftVerdict) -> list[ShiftResult]:
        return [shift for shift in self.shifts if shift.verdict in verdicts]

    @property
    def harmful(self) -> list[ShiftResult]:
        return [shift for shift in self.shifts if shift.harmful]

    @property
    def not_caught(self) -> list[ShiftResult]:
        """Those without even a warning first, and then the most harmful."""

        def gravity(shift: ShiftResult) -> tuple[bool, float]:
            return shift.verdict is ShiftVerdict.MISSED, shift.worst.rise or np.inf

        return sorted(self.with_verdict(ShiftVerdict.MISSED, ShiftVerdict.WARNED), key=gravity, reverse=True)

    @property
    def beyond_verifiers(self) -> list[ShiftResult]:
        return [shift for shift in self.shifts if shift.beyond_verifiers]

    @property
    def median_delay(self) -> int | None:
        delays = [shift.alert.sessions for shift in self.with_verdict(ShiftVerdict.CAUGHT) if shift.alert]
        return median_high(delays) if delays else None

    @property
    def headline(self) -> str:
        tried, harmful = counted(len(self.shifts), "fault") + " and shifts", len(self.harmful)
        model = "a stand-in for the model" if self.stand_in else "the model"
        if not harmful:
            return f"None of the {tried} that were tried takes {model} beyond its tolerance."
        caught = len(self.with_verdict(ShiftVerdict.CAUGHT))
        delay = f", after a median of {self.median_delay:,} sessions" if caught else ""
        return (
            f"Of {tried} tried, {harmful} take{'s' * (harmful == 1)} {model} beyond its tolerance. "
            f"The monitor raises an ALERT for {caught or 'none'} of these{delay}."
        )

    def as_text(self) -> str:
        where = "The report" if self.report else "`not_caught`"
        rest = f" {where} lists the other {len(self.not_caught)}." if self.not_caught else ""
        return textwrap.fill(self.headline + rest, 100) + (f"\nWrote {self.report}." if self.report else "")

    def as_json(self) -> dict[str, Any]:
        manifest = self.manifest
        return {
            "report": self.report and str(self.report),
            "name": manifest.name,
            "tag": manifest.tag,
            "digest": manifest.digest,
            "data": asdict(self.data),
            "forms": self.plan.modalities,
            "stand_in": self.stand_in,
            "seed": self.seed,
            "runs": RUNS,
            "sessions_per_run": self.stream_length,
            "reference_error": manifest.metrics[0].reference,
            "measures": [
                {**metric.model_dump(mode="json"), "reference": metric.metric.value(metric.reference)}
                for metric in manifest.metrics
            ],
            "verdicts": {verdict: len(self.with_verdict(verdict)) for verdict in ShiftVerdict},
            "median_sessions_to_alert": self.median_delay,
            "not_caught": [shift.name for shift in self.not_caught],
            "beyond_verifiers": [shift.name for shift in self.beyond_verifiers],
            "false_alarms": list(map(asdict, self.false_alarms)),
            "not_tried": self.plan.gaps,
            "shifts": [{**asdict(shift), **_summary(shift)} for shift in (self.unchanged, *self.shifts)],
        }

    def rows(self) -> list[dict[str, Any]]:
        return [
            {
                **_summary(shift),
                "rise": shift.worst.rise,
                "sessions_to_alert": shift.alert and shift.alert.sessions,
                "suspect": shift.suspect,
            }
            for shift in (self.unchanged, *self.shifts)
        ]


def _summary(shift: ShiftResult) -> dict[str, Any]:
    error = min(shift.figures, key=lambda each: each.measure)  # a bundle's first metric
    return {
        "kind": shift.kind.title,
        "label": shift.label,
        "family": shift.kind.family,
        "verdict": str(shift.verdict),
        "true_error": error.true,
        "estimated_error": error.estimate,
    }
