"""Random search: train each configuration on one trial's split, and keep the best by each rule."""

from dataclasses import dataclass, replace

import numpy as np

from nightround.stats.arrays import Ints
from nightround_models.generalization.objectives import ALGORITHMS
from nightround_models.generalization.scores import mean_auroc
from nightround_models.generalization.splits import Split
from nightround_models.generalization.training import (
    STEPS_PER_CHECK,
    Checkpoint,
    Configuration,
    Examples,
    train,
)

DEFAULT_LEARNING_RATE, LEARNING_RATES = 1e-3, (1e-4, 1e-2)
CHECKED_PER_OUTCOME = 500  # validation rows; more would cost more than the training between two checks
RUNS_SIDE_BY_SIDE = 16


@dataclass(frozen=True)
class Search:
    configurations: int = 10
    """The defaults, then random ones."""
    steps: int = 2000
    seed: int = 0

    def best(self, algorithm: str, examples: Examples, split: Split, trial: int = 0) -> dict[str, Checkpoint]:
        """By selection rule, the checkpoint that validated best.

        All algorithms get the same learning rates, first weights and minibatches: a paired comparison.
        """
        rng = np.random.default_rng([self.seed, 1 + trial, 1])
        thinned = {rule: _thin(rows, examples, rng) for rule, rows in split.validation.items()}
        split = replace(split, validation=thinned)
        runs = [self._run(algorithm, trial, number, rng) for number in range(self.configurations)]
        found = [
            best
            for start in range(0, len(runs), RUNS_SIDE_BY_SIDE)
            for best in train(algorithm, examples, split, runs[start : start + RUNS_SIDE_BY_SIDE], self.steps)
        ]
        return {rule: max((best[rule] for best in found), key=lambda each: each.score) for rule in thinned}

    def _run(self, algorithm: str, trial: int, number: int, rng: np.random.Generator) -> Configuration:
        method = ALGORITHMS[algorithm]
        rate, strength, warm_up = DEFAULT_LEARNING_RATE, method.default_strength, self.steps / 4
        if number:
            spans = np.log([LEARNING_RATES, method.strength_range, (1, self.steps / 2)])
            rate, strength, warm_up = np.exp(rng.uniform(*spans.T)).tolist()
        warm_up = int(warm_up // STEPS_PER_CHECK * STEPS_PER_CHECK) if method.warms_up else 0
        return Configuration(rate, strength, warm_up, seed=(self.seed, 1 + trial, 2 + number))


def _thin(rows: Ints, examples: Examples, rng: np.random.Generator) -> Ints:
    """A bounded sample that keeps rare outcomes whole, where the score is one that ignores prevalence."""
    rows = rng.permutation(rows)
    if examples.score is not mean_auroc:
        return rows[: 2 * CHECKED_PER_OUTCOME]
    present = examples.targets[rows].T > 0
    per_side = -(-CHECKED_PER_OUTCOME // len(present))
    return np.unique(np.concatenate([rows[side][:per_side] for side in (*present, *~present)]))
