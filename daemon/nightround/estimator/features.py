"""What one record shows of the certified model's error: the estimator's features, by name.

Bundles in the field hold a weight for each name. So never edit a formula: add a name.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nightround.stats.arrays import Array, Floats
from nightround.tasks import Task

BOUND = 4.0  # in units of `unit`; only the implied loss may grow beyond it
FARTHEST_STATISTIC = 3.0  # standard deviations; the noise model is not trusted beyond

VERSION_1 = (
    "implied_loss",
    "capped_loss",
    "own_doubt",
    "verifier_doubt",
    "objection",
    "divergence",
    "verifier_spread",
    "unfamiliar_loss",
    "unfamiliar_doubt",
    "unfamiliarity",
    "predicted_class",
)


@dataclass(frozen=True)
class Features:
    """Which features a bundle uses, and their scales. All are in the unit of the loss."""

    blend: Floats
    """Each verifier's share of the consensus."""
    residual: Floats
    """For values with a unit, the consensus' mean absolute error on the reference, by column."""
    unit: float
    """The size of a plain mistake: 1/2 for a decision, else twice the usual error."""
    familiar: float
    """The novelty that few records of the reference exceed."""
    names: Array = field(default_factory=lambda: np.array(VERSION_1))
    noise_slopes: Floats | None = None
    """How the logarithm of `residual` moves with each channel statistic, where the noise is uneven."""

    def read(
        self, task: Task, certified: Floats, verifiers: Floats, novelty: Floats, channel_stats: Floats
    ) -> Floats:
        """(records, features), from predictions (records, width) and (verifiers, records, width)."""
        evidence = Evidence(self, task, certified, verifiers, novelty, channel_stats)
        return np.column_stack([FEATURES[name](evidence) for name in self.names])

    def residual_at(self, channel_stats: Floats) -> Floats:
        if self.noise_slopes is None:
            return self.residual
        return np.outer(np.exp(noise_inputs(channel_stats) @ self.noise_slopes), self.residual)


def noise_inputs(channel_stats: Floats) -> Floats:
    return channel_stats.reshape(len(channel_stats), -1).clip(-FARTHEST_STATISTIC, FARTHEST_STATISTIC)


class Evidence:
    """The terms that several features share, each with a value per record."""

    def __init__(
        self,
        scales: Features,
        task: Task,
        certified: Floats,
        verifiers: Floats,
        novelty: Floats,
        channel_stats: Floats,
    ) -> None:
        self.task, self.certified, self.verifiers = task, certified, verifiers
        self.unit, self.blend = scales.unit, scales.blend
        self.residual = scales.residual_at(channel_stats)
        self.consensus = np.tensordot(scales.blend, verifiers, 1)
        self.unfamiliarity = np.tanh(np.maximum(novelty / scales.familiar - 1, 0))

    @cached_property
    def implied_loss(self) -> Floats:
        """The loss to expect of the certified model, if the verifiers' consensus is right."""
        return self.task.implied_loss(self.certified, self.consensus, self.residual)

    @cached_property
    def own_doubt(self) -> Floats:
        """The loss that the certified model expects of itself."""
        return self.task.implied_loss(self.certified, self.certified, self.residual)

    @cached_property
    def verifier_doubt(self) -> Floats:
        return self.task.implied_loss(self.consensus, self.consensus, self.residual)

    def objection(self) -> Floats:
        """Saturates as soon as the verifiers clearly prefer another answer."""
        excess = (self.implied_loss - self.verifier_doubt).clip(0)
        return np.asarray(np.tanh(3 * excess / self.unit) * self.unit / 2)

    def predicted_class(self) -> Floats:
        """A column for each class, since sensitivity and specificity need the error of each answer."""
        if not self.task.exclusive:
            return np.empty((len(self.certified), 0))
        return np.asarray(
            self.unit * np.equal.outer(self.task.decide(self.certified), range(self.task.width))
        )

    def bounded(self, values: Floats) -> Floats:
        return np.asarray(np.minimum(values, BOUND * self.unit))


FEATURES: dict[str, Callable[[Evidence], Floats]] = {
    "implied_loss": lambda e: e.implied_loss,
    "capped_loss": lambda e: np.minimum(e.implied_loss, e.unit),
    "own_doubt": lambda e: e.own_doubt,
    "verifier_doubt": lambda e: e.verifier_doubt,
    "objection": Evidence.objection,
    "divergence": lambda e: e.bounded(e.task.distance(e.certified, e.consensus)),
    "verifier_spread": lambda e: e.bounded(e.blend @ e.task.distance(e.verifiers, e.consensus)),
    "unfamiliar_loss": lambda e: e.unfamiliarity * e.bounded(e.implied_loss),
    "unfamiliar_doubt": lambda e: e.unfamiliarity * e.own_doubt,
    "unfamiliarity": lambda e: e.unfamiliarity * e.unit,
    "predicted_class": Evidence.predicted_class,
}
