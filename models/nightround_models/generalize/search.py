"""Random search: train each configuration on each trial's split, and keep the best by each rule."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nightround.stats.arrays import Ints
from nightround_models.generalize.loop import LANES, STEPS_PER_CHECK, Checkpoint, Examples, Run, train
from nightround_models.generalize.objectives import ALGORITHMS
from nightround_models.generalize.scores import mean_auroc
from nightround_models.generalize.splits import Split

DEFAULT_LEARNING_RATE, LEARNING_RATES = 1e-3, (1e-4, 1e-2)
CHECKED_PER_OUTCOME = 500  # validation rows; more would cost more than the training between two checks


@dataclass(frozen=True)
class Search:
    configurations: int = 10
    """The defaults, then random ones."""
    steps: int = 2000
    seed: int = 0
    lanes: int = LANES


def search(
    algorithm: str, examples: Examples, splits: Mapping[int, Split], settings: Search
) -> dict[int, dict[str, Checkpoint]]:
    """By trial and then by selection rule, the checkpoint that validated best."""
    runs = {trial: plan_runs(algorithm, examples, split, trial, settings) for trial, split in splits.items()}
    finished = iter(
        train(algorithm, examples, [run for some in runs.values() for run in some], settings.lanes)
    )
    chosen = {}
    for trial, split in splits.items():
        candidates = [next(finished) for _ in runs[trial]]
        chosen[trial] = {
            rule: max((candidate[rule] for candidate in candidates), key=lambda checkpoint: checkpoint.score)
            for rule in split.validation
        }
    return chosen


def plan_runs(algorithm: str, examples: Examples, split: Split, trial: int, settings: Search) -> list[Run]:
    """All algorithms get the same learning rates, first weights and minibatches: a paired comparison."""
    method = ALGORITHMS[algorithm]
    rng = np.random.default_rng([settings.seed, 1 + trial, 1])
    validation = {rule: _thin(rows, examples, rng) for rule, rows in split.validation.items()}
    runs = []
    for configuration in range(settings.configurations):
        learning_rate, strength, warm_up = (
            [
                _log_uniform(span, rng)
                for span in (LEARNING_RATES, method.strength_range, (1, settings.steps / 2))
            ]
            if configuration
            else [DEFAULT_LEARNING_RATE, method.default_strength, settings.steps / 4]
        )
        runs.append(
            Run(
                split.environments,
                validation,
                learning_rate,
                strength,
                warm_up=int(warm_up // STEPS_PER_CHECK * STEPS_PER_CHECK) if method.warms_up else 0,
                steps=settings.steps,
                seed=(settings.seed, 1 + trial, 2 + configuration),
            )
        )
    return runs


def _log_uniform(span: tuple[float, float], rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(*np.log(span))))


def _thin(rows: Ints, examples: Examples, rng: np.random.Generator) -> Ints:
    """A bounded sample that keeps rare outcomes whole, where the score is one that ignores prevalence."""
    rows = rng.permutation(rows)
    if examples.score is not mean_auroc:
        return rows[: 2 * CHECKED_PER_OUTCOME]
    present = examples.targets[rows].T > 0
    per_side = -(-CHECKED_PER_OUTCOME // len(present))
    return np.unique(np.concatenate([rows[side][:per_side] for side in (*present, *~present)]))
