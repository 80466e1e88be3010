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
from scipy.optimize import nnls

from nightround.stats.arrays import Array, Floats
from nightround_models.training.heads import Heads
from nightround_models.training.lessons import Lessons
from nightround_models.training.network import Network
from nightround_models.training.trees import Trees

FOLDS = 4
Learner: TypeAlias = Network | Trees


@dataclass(frozen=True)
class Teacher:
    heads: Heads
    members: list[tuple[float, Learner]]
    held_out: Floats
    """For each training record, the prediction of the members that never saw its subject."""

    @classmethod
    def fit(
        cls, heads: Heads, features: Floats, targets: Floats, subject: Array, rng: Generator
    ) -> "Teacher":
        subjects, index = np.unique(subject, return_inverse=True)
        folds = min(FOLDS, len(subjects))
        fold = rng.permutation(len(subjects))[index] % folds
        recipes = _recipes(len(features), len(subjects))
        held_out = np.empty((len(recipes), *targets.shape), np.float32)
        learners: list[list[Learner]] = [[] for _ in recipes]
        for left_out in range(folds):
            seen = fold != left_out
            lessons = Lessons(heads, features[seen, np.newaxis], targets[seen, np.newaxis])
            for number, recipe in enumerate(recipes):
                learners[number].append(recipe(lessons, rng))
                held_out[number, ~seen] = heads.predict(learners[number][-1].scores(features[~seen]))
        weights = _blend(held_out, targets)
        members = [
            (weight / folds, learner)
            for weight, group in zip(weights, learners, strict=True)
            if weight
            for learner in group
        ]
        return cls(heads, members, np.tensordot(weights, held_out, 1))

    def predict(self, features: Floats) -> Floats:
        return np.asarray(
            sum(weight * self.heads.predict(learner.scores(features)) for weight, learner in self.members),
            np.float32,
        )


def _recipes(records: int, subjects: int) -> Sequence[Callable[[Lessons, Generator], Learner]]:
    steps = int(np.clip(records // 2, 200, 800))
    sample = min(records // 2, 5000)
    return [
        *(
            partial(Network.fit, hidden=(48,), steps=steps, decay=0, penalty=prior / subjects)
            for prior in (1, 6, 30)
        ),
        *(
            partial(Trees.fit, count=count, leaves=leaves, rate=0.1, sample=sample)
            for count, leaves in ((50, 6), (100, 12))
        ),
    ]


def _blend(predictions: Floats, targets: Floats) -> Floats:
    """Weights that sum to 1, by least squares on held-out predictions."""
    errors = (predictions - targets).reshape(len(predictions), -1).astype(float)
    gram = errors @ errors.T
    gram += 0.005 * np.trace(gram) / len(gram) * np.eye(len(gram)) + 1e-9 * np.eye(len(gram))
    weights, _ = nnls(
        np.linalg.cholesky(gram).T, np.linalg.solve(np.linalg.cholesky(gram), np.ones(len(gram)))
    )
    return np.asarray(weights / weights.sum())
