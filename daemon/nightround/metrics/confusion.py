"""The metrics that are ratios of a confusion matrix. Those of one output all come from the same matrix."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from nightround.metrics.base import Cases, Fitted, Metric

if TYPE_CHECKING:
    from nightround.stats.arrays import Floats


class Confusion(NamedTuple):
    """Shares of the sessions, or arrays with a value for each record."""

    called: Any
    false_positive: Any
    false_negative: Any

    @classmethod
    def of(cls, cases: Cases) -> Confusion:
        return cls(cases.called, (1 - cases.positive) * cases.called, cases.positive * (1 - cases.called))

    @property
    def positive(self) -> Any:
        return self.called - self.false_positive + self.false_negative


class ConfusionMetric(Metric):
    field_names = (*Confusion._fields, "loss")

    @classmethod
    @abstractmethod
    def from_matrix(cls, matrix: Confusion) -> tuple[Any, Any]:
        """The shortfall's numerator and denominator."""

    @classmethod
    def ratio(cls, cases: Cases) -> tuple[Floats, Floats]:
        return cls.from_matrix(Confusion.of(cases))

    @classmethod
    def fit(cls, reference: Cases, weights: Floats) -> Fitted:
        return (float(reference.other_classes),)

    @classmethod
    def terms(cls, cases: Cases, fitted: Fitted) -> list[Floats]:
        matrix = Confusion.of(cases)
        return [*cls.from_matrix(matrix), *matrix, cases.loss]

    @classmethod
    def pooled(cls, means: Mapping[str, float], fitted: Fitted) -> float:
        """The verifiers say which mistakes are made, and the estimated error says how many."""
        called, (other_classes,) = min(max(means["called"], 0), 1), fitted
        scale = means["loss"] / max(means["false_positive"] + means["false_negative"], 1e-12)
        if other_classes:  # they may make the rest of the mistakes
            scale = min(scale, 1)
        false_positive = min(max(scale * means["false_positive"], 0), called)
        false_negative = min(max(scale * means["false_negative"], 0), 1 - called)
        risk, at_risk = cls.from_matrix(Confusion(called, false_positive, false_negative))
        return float(risk / at_risk) if at_risk > 1e-9 else float("nan")
