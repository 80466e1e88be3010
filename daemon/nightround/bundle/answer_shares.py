"""The distribution of a model's outputs, as the share of records that give each of a few answers."""

from dataclasses import dataclass

import numpy as np

from nightround.stats.arrays import Floats, Ints
from nightround.tasks import Task


@dataclass(frozen=True)
class AnswerShares:
    """Every array has a value for each watched answer."""

    output: Ints
    part: Ints
    cut: Floats
    """The answer is a probability, value or area above this. NaN stands for the model's own decision."""
    least: Floats
    most: Floats
    """The range of its share that another clinic's patients would explain."""
    design_effect: Floats

    def given(self, tasks: list[Task], predictions: list[Floats]) -> Floats:
        """(records, answers), of 0 and 1. The lists follow the manifest's outputs."""
        given = np.empty((len(predictions[0]), len(self.cut)))
        for index, (task, told) in enumerate(zip(tasks, predictions, strict=True)):
            own = self.output == index
            given[:, own] = answers_given(task, told, self.part[own], self.cut[own])
        return given


def answers_given(task: Task, predictions: Floats, parts: Ints, cuts: Floats) -> Floats:
    given = (magnitudes(task, predictions)[:, parts] > cuts).astype(float)
    if (by_decision := np.isnan(cuts)).any():
        given[:, by_decision] = task.targets(task.decide(predictions))[:, parts[by_decision]]
    return given


def magnitudes(task: Task, predictions: Floats) -> Floats:
    """(records, parts): each probability or value, or the share of the image that each structure covers."""
    if not task.spatial:
        return predictions
    return np.asarray(task.decide(predictions).reshape(len(predictions), task.parts, -1).mean(axis=2))
