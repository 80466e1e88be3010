"""What metrics are computed from: one output's records, with their outcomes known or expected."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nightround.estimator import ErrorModel
from nightround.metrics import Cases, calls_positives
from nightround.stats.arrays import Array, Floats
from nightround.stats.logistic import logit, sigmoid
from nightround.tasks import Task

TINY = 1e-6


def observed_cases(task: Task, told: Floats, labels: Array, part: int | None) -> Cases:
    """`part` is the positive class, or the one label, value or structure to judge. None is the whole."""
    losses = task.part_losses(told, labels)
    if part is None:
        return Cases.of_loss(losses.mean(axis=1))
    loss = losses[:, 0 if task.exclusive else part]
    if not calls_positives(task):
        return Cases.of_loss(loss)
    called, positive = calls(task, told)[:, part], task.targets(labels)[:, part]
    return Cases(loss, called, positive, told[:, part], task.exclusive and task.width > 2)


def calls(task: Task, told: Floats) -> Floats:
    """(records, parts): 1 where the model gave that class or label."""
    return task.targets(task.decide(told))


def consensus_logit(model: ErrorModel, verifiers: Floats) -> Floats:
    return logit(np.tensordot(model.features.blend, verifiers, 1), TINY)


@dataclass
class Expectation:
    """Of one output's records. Predictions have the shapes of `Answers`."""

    task: Task
    model: ErrorModel
    calibration: Floats
    """(3, parts): the slope on the consensus' logit, and its intercepts where not called and where called.
    Empty where no metric needs it, and in a bundle of format 1."""
    told: Floats
    verifiers: Floats
    channel_stats: Floats
    loss: Floats

    def cases(self, part: int | None) -> Cases:
        task = self.task
        if part is None:
            return Cases.of_loss(self.loss)
        loss = self.loss if task.exclusive else self._part_losses[:, part]
        if not calls_positives(task):
            return Cases.of_loss(loss)
        called, positive = self._calls[:, part], self._chances[:, part]
        return Cases(loss, called, positive, self.told[:, part], task.exclusive and task.width > 2)

    @cached_property
    def _calls(self) -> Floats:
        return calls(self.task, self.told)

    @cached_property
    def _chances(self) -> Floats:
        """Of each class or label. The `loss` is right only on average, so one record's says less."""
        if self.calibration.size:
            slope, if_not_called, if_called = self.calibration
            intercept = np.where(self._calls, if_called, if_not_called)
            return sigmoid(slope * consensus_logit(self.model, self.verifiers) + intercept)
        belief = self.verifiers.mean(axis=0).clip(TINY, 1 - TINY)
        if not self.task.exclusive:
            return np.asarray(belief)
        rivals, wrong = belief * (1 - self._calls), self.loss.clip(0, 1)[:, np.newaxis]
        return np.asarray(self._calls * (1 - wrong) + wrong * rivals / rivals.sum(axis=1, keepdims=True))

    @cached_property
    def _part_losses(self) -> Floats:
        """The `loss`, shared out as the verifiers see it."""
        belief = self._chances if calls_positives(self.task) else self.verifiers.mean(axis=0)
        residual = self.model.features.residual_at(self.channel_stats)
        implied = self.task.implied_part_losses(self.told, belief, residual) + TINY
        shares = implied / implied.mean(axis=1, keepdims=True)
        return np.asarray(np.minimum(self.loss[:, np.newaxis] * shares, self.task.max_loss))
