"""The base of every metric, and what a metric is computed from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from nightround.stats.arrays import Floats
    from nightround.tasks import Task

Fitted = tuple[float, ...]


@dataclass(frozen=True)
class Cases:
    """One output, or one of its labels, with a value for each record. Values and masks have only a `loss`.

    With known outcomes these are facts, and without they are expectations. One formula thus gives both the
    observed and the estimated metric.
    """

    loss: Floats
    called: Floats
    """1 where the model answered "positive"."""
    positive: Floats
    """The chance that the record is positive."""
    score: Floats
    """The model's probability of that."""
    other_classes: bool = False
    """Whether the loss also counts mistakes between two other classes."""

    @classmethod
    def of_loss(cls, loss: Floats) -> Cases:
        nothing = loss * 0
        return cls(loss, nothing, nothing, nothing)

    def opposite(self) -> Cases:
        """Of two classes, with the other as the positive one."""
        return replace(self, called=1 - self.called, positive=1 - self.positive, score=1 - self.score)

    @property
    def everyone(self) -> Floats:
        return self.loss * 0 + 1


def calls_positives(task: Task) -> bool:
    """Whether a record has a confusion matrix: it is, and is called, positive or negative."""
    return task.probabilities and not task.spatial


class Metric(ABC):
    """A metric is carried as its *shortfall*: a ratio of two sums over sessions, in which higher is worse.

    The sums add up over pools, so that nothing of a single session has to be kept. The shortfall is in the
    unit of the task's loss. A new metric needs only its words and `ratio`.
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
    always_watched: ClassVar[bool] = False
    """Whether every output has it, even if the recipe gives no tolerance."""
    field_names: ClassVar[tuple[str, ...]] = ()
    """Of further sums, for `pooled`. Metrics of the same cases share those that have the same name."""
    ratio_is_exact: ClassVar[bool] = True
    """False where `ratio` only approximates the metric near the reference."""

    @classmethod
    def suits(cls, task: Task) -> bool:
        return calls_positives(task)

    @classmethod
    @abstractmethod
    def ratio(cls, cases: Cases) -> tuple[Floats, Floats]:
        """Per record, its part in the shortfall's numerator (risk) and denominator (at risk)."""

    @classmethod
    def fit(cls, reference: Cases, weights: Floats) -> Fitted:
        """What the bundle must remember for `terms` and `pooled`."""
        return ()

    @classmethod
    def terms(cls, cases: Cases, fitted: Fitted) -> list[Floats]:
        """Per record: the two of `ratio`, and then one for each of `field_names`."""
        return list(cls.ratio(cases))

    @classmethod
    def pooled(cls, means: Mapping[str, float], fitted: Fitted) -> float:
        """The shortfall, from each field's mean over some sessions. NaN if none was at risk."""
        raise NotImplementedError

    @classmethod
    def shortfall(cls, cases: Cases, weights: Floats) -> float:
        """Exactly, from the records themselves."""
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
