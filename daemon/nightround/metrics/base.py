"""The base of every metric, and what a metric is computed from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from nightround.stats.arrays import Floats
    from nightround.tasks import Task


@dataclass(frozen=True)
class Cases:
    """One output, or one of its labels, with a value for each record.

    With known outcomes, `loss` and `positive` are facts, and without they are expectations. One formula thus
    gives both the observed and the estimated metric, and all metrics share one confusion matrix.
    """

    loss: Floats
    called: Floats
    """1 where the model answered "positive"."""
    positive: Floats
    """The chance that the record is positive."""
    score: Floats
    """The model's probability of that."""

    @classmethod
    def of_loss(cls, loss: Floats) -> Cases:
        """Where nothing is positive or negative."""
        nothing = loss * 0
        return cls(loss, nothing, nothing, nothing)

    def opposite(self) -> Cases:
        """Of two classes, with the other as the positive one."""
        return Cases(self.loss, 1 - self.called, 1 - self.positive, 1 - self.score)

    @property
    def everyone(self) -> Floats:
        return self.loss * 0 + 1

    @property
    def false_negative(self) -> Floats:
        return self.positive * (1 - self.called)

    @property
    def false_positive(self) -> Floats:
        return (1 - self.positive) * self.called


def calls_positives(task: Task) -> bool:
    """Whether a record has a confusion matrix: it is, and is called, positive or negative."""
    return task.probabilities and not task.spatial


class Metric(ABC):
    """A metric is carried as its *shortfall*: a ratio of two sums over sessions, in which higher is worse.

    The sums add up over pools, so that nothing of a single session has to be kept.
    """

    name: ClassVar[str]
    """In bundles and JSON. The recipe's key is `NAME_tolerance`."""
    label: ClassVar[str]
    """Within a sentence."""
    shortfall_label: ClassVar[str]
    harm: ClassVar[str]
    """Completes "The model ... than its risk file allows"."""
    higher_is_better: ClassVar[bool] = True
    counts_everyone: ClassVar[bool] = False
    """Whether every session is at risk, so that the metric is a plain mean."""

    @classmethod
    def suits(cls, task: Task) -> bool:
        return calls_positives(task)

    @classmethod
    @abstractmethod
    def ratio(cls, cases: Cases) -> tuple[Floats, Floats]:
        """Per record, its part in the shortfall's numerator (risk) and denominator (at risk)."""

    @classmethod
    def pooled(cls, sums: Floats) -> tuple[Floats, Floats]:
        """The numerator and the denominator, from sums of the metric's terms along the first axis."""
        return sums[0], sums[1]

    @classmethod
    def shortfall(cls, cases: Cases, weights: Floats) -> float:
        risk, at_risk = cls.ratio(cases)
        return float(weights @ risk) / max(float(weights @ at_risk), 1e-12)

    @classmethod
    def support(cls, cases: Cases, weights: Floats) -> float:
        """How many sessions the metric rests on."""
        return float(weights @ cls.ratio(cases)[1])

    @classmethod
    def value(cls, shortfall: float) -> float:
        """The metric under its own name. This is its own inverse."""
        return 1 - shortfall if cls.higher_is_better else shortfall
