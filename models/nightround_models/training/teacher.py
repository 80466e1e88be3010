"""The best guess at each training record's label, from models that saw only sound inputs.

Verifiers learn from these guesses, not from the labels. They see each record in hundreds of corrupted
copies, and would otherwise learn its label by heart.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from nightround.stats.arrays import Array, Floats
from nightround_models.training.blending import best_blend
from nightround_models.training.heads import Heads
from nightround_models.training.network import Network
from nightround_models.training.training_set import TrainingSet
from nightround_models.training.trees import Trees

FOLDS = 4
Learner: TypeAlias = Network | Trees


@dataclass(frozen=True)
class Teacher:
    heads: Heads
    members: list[tuple[float, Learner]]
    start: Floats
    sharpness: Floats
    held_out: Floats
    """For each training record, the prediction of the members that never saw its subject."""

    @classmethod
    def fit(cls, training_set: TrainingSet, subject: Array, rng: Generator) -> "Teacher":
        heads, features, targets = training_set.heads, training_set.features, training_set.targets
        subjects, index = np.unique(subject, return_inverse=True)
        fold = rng.permutation(len(subjects))[index] % FOLDS
        recipes = _recipes(training_set, len(subjects))
        held_out = np.empty((len(recipes), *targets.shape), np.float32)
        learners: list[list[Learner]] = [[] for _ in recipes]
        for left_out in range(FOLDS):
            seen = fold != left_out
            for number, recipe in enumerate(recipes):
                learners[number].append(recipe(TrainingSet(heads, features[seen], targets[seen]), rng))
                held_out[number, ~seen] = learners[number][-1].scores(features[~seen])
        weights = best_blend((heads.predict(held_out) - targets).reshape(len(recipes), -1))
        members = [
            (weight / FOLDS, learner)
            for weight, group in zip(weights, learners, strict=True)
            if weight
            for learner in group
        ]
        scores = np.tensordot(weights, held_out, 1)
        start = heads.start(targets)
        sharpness = _sharpness(heads, start, scores, targets)
        return cls(heads, members, start, sharpness, heads.predict(start + sharpness * (scores - start)))

    def predict(self, features: Floats) -> Floats:
        scores = sum(weight * learner.scores(features) for weight, learner in self.members)
        return self.heads.predict(self.start + self.sharpness * (scores - self.start)).astype(np.float32)


def _recipes(
    training_set: TrainingSet, subjects: int
) -> Sequence[Callable[[TrainingSet, Generator], Learner]]:
    steps = int(np.clip(len(training_set) // 2, 200, 600))
    sample = min(len(training_set) // 2, 5000)
    return [
        *(partial(Network.fit, hidden=(48,), steps=steps, penalty=prior / subjects) for prior in (1, 6, 30)),
        *(
            partial(Trees.fit, count=count, leaves=leaves, rate=0.1, sample=sample)
            for count, leaves in ((50, 6), (100, 12))
        ),
    ]


def _sharpness(heads: Heads, start: Floats, scores: Floats, targets: Floats) -> Floats:
    """Per column, the factor on the scores that makes each output as sure as it has reason to be."""
    factors = np.linspace(0.7, 1.5, 17)
    slopes = np.array(
        [
            (heads.gradient(start + f * (scores - start), targets) * (scores - start)).sum(axis=0)
            for f in factors
        ]
    )
    sharpness = np.empty(heads.width)
    for _, part in heads.columns():
        sharpness[part] = factors[np.abs(slopes[:, part].sum(axis=1)).argmin()]
    return sharpness
