"""The training loop. Runs advance side by side, as one batch of networks, and each leaves when it stops.

A run draws from its own seed alone, so its result does not depend on its neighbours.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nightround.stats.arrays import Floats, Ints
from nightround_models.generalization.network import Architecture
from nightround_models.generalization.objectives import ADAM_EPSILON, ALGORITHMS, TrainingStep
from nightround_models.generalization.scores import mean_auroc
from nightround_models.generalization.splits import Split

TABLE_BATCH, GRID_BATCH = 128, 32  # per environment, as in the paper
STEPS_PER_CHECK = 10
PATIENCE = 7  # checks without a better validation score, counted from the end of warm-up
ADAM_DECAYS = (0.9, 0.999)
VALUES_PREDICTED_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class Examples:
    architecture: Architecture
    records: Floats
    targets: Floats
    score: Callable[[Floats, Floats], float] = mean_auroc
    """Judges predictions against targets; higher is better."""

    def predict(self, weights: Tensor, rows: Ints) -> Floats:
        """(networks, rows, outputs)"""
        blocks = torch.split(
            torch.tensor(self.records[rows]), 1 + VALUES_PREDICTED_AT_ONCE // self.records[0].size
        )
        return torch.cat([self.architecture.predict(weights, block) for block in blocks], 1).numpy()


@dataclass(frozen=True)
class Configuration:
    learning_rate: float
    strength: float
    warm_up: int
    seed: tuple[int, ...]


@dataclass(frozen=True)
class Checkpoint:
    score: float
    step: int
    weights: Tensor


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads only slow such small networks down, and would make the rounding depend on the cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@one_thread()
def train(
    algorithm: str, examples: Examples, split: Split, runs: Sequence[Configuration], steps: int
) -> list[dict[str, Checkpoint]]:
    """For each run, the best checkpoint by each selection rule. One trajectory serves all rules."""
    going = learners = [_Learner(run, examples, split) for run in runs]
    for start in range(0, steps, STEPS_PER_CHECK):
        weights = _advance(algorithm, examples, going, start)
        for rule, rows in split.validation.items():
            if waiting := [place for place, learner in enumerate(going) if rule in learner.patient]:
                for place, predictions in zip(waiting, examples.predict(weights[waiting], rows), strict=True):
                    is_sound = np.isfinite(predictions).all()
                    score = examples.score(predictions, examples.targets[rows]) if is_sound else -np.inf
                    going[place].check(rule, score, start + STEPS_PER_CHECK)
        if not (going := [learner for learner in going if learner.patient]):
            break
    return [learner.best for learner in learners]


class _Learner:
    """A run under way: draws its minibatches, keeps its best checkpoints and knows when to stop."""

    def __init__(self, run: Configuration, examples: Examples, split: Split) -> None:
        self.run, self.environments = run, split.environments
        self.batch = GRID_BATCH if examples.architecture.axes else TABLE_BATCH
        self.rng = np.random.default_rng(run.seed)
        self.weights = torch.from_numpy(examples.architecture.initial_weights(self.rng))
        self.moments = torch.zeros(2, len(self.weights))
        self.past_risks = torch.zeros(len(self.environments))
        self.best = dict.fromkeys(split.validation, Checkpoint(-np.inf, 0, self.weights))
        self.patient = set(split.validation)

    def draw(self) -> tuple[Ints, Ints]:
        """For each step until the next check: the rows of each environment, and an order of environments."""
        draws = self.rng.random((len(self.environments), STEPS_PER_CHECK, 1 + self.batch))
        drawn = zip(self.environments, draws[..., 1:], strict=True)
        rows = np.stack([own[(draw * len(own)).astype(int)] for own, draw in drawn], axis=1)
        return rows, draws[..., 0].T.argsort()

    def check(self, rule: str, score: float, step: int) -> None:
        if score > self.best[rule].score:
            self.best[rule] = Checkpoint(score, step, self.weights.clone())
        elif step - max(self.best[rule].step, self.run.warm_up) >= PATIENCE * STEPS_PER_CHECK:
            self.patient.remove(rule)


def _advance(algorithm: str, examples: Examples, learners: Sequence[_Learner], start: int) -> Tensor:
    """Take every run to its next check, and return their weights.

    Adam is written out, because each run has its own rate and starts Adam afresh after its own warm-up.
    """
    runs = [learner.run for learner in learners]
    rate = torch.tensor([[run.learning_rate] for run in runs])
    strength = torch.tensor([1.0 if start < run.warm_up else float(run.strength) for run in runs])
    age = torch.tensor([[start if start < run.warm_up else start - run.warm_up] for run in runs])
    weights = torch.stack([learner.weights for learner in learners])
    past_risks = torch.stack([learner.past_risks for learner in learners])
    mean, square = moments = torch.stack([learner.moments for learner in learners], 1) * (age > 0)
    minibatches, rings = (np.stack(each, 1) for each in zip(*map(_Learner.draw, learners), strict=True))
    for rows, ring in zip(minibatches, torch.from_numpy(rings), strict=True):
        records, targets = (
            torch.from_numpy(each.take(rows, 0)) for each in (examples.records, examples.targets)
        )
        tracked = weights.detach().requires_grad_()
        step = TrainingStep(
            examples.architecture, tracked, records, targets, strength, rate, past_risks, ring
        )
        [gradient] = torch.autograd.grad(ALGORITHMS[algorithm].objective(step).sum(), tracked)
        past_risks = past_risks + step.risks.detach()
        age = age + 1
        mean.lerp_(gradient, 1 - ADAM_DECAYS[0])
        square.lerp_(gradient.square(), 1 - ADAM_DECAYS[1])
        size = (square / (1 - ADAM_DECAYS[1] ** age)).sqrt() + ADAM_EPSILON
        weights = weights - rate / (1 - ADAM_DECAYS[0] ** age) * mean / size
    for place, learner in enumerate(learners):
        learner.weights, learner.moments, learner.past_risks = (
            weights[place],
            moments[:, place],
            past_risks[place],
        )
    return weights
