"""The one training loop: many runs side by side, each stopped early on its own.

Runs advance together in lanes, a few steps at a time. When one stops, the next takes its lane, so early
stopping saves work and an algorithm is compiled once. A run draws from its own seed alone, so its result
does not depend on its neighbours.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nightround.stats.arrays import Floats, Ints
from nightround_models.generalize.network import Network
from nightround_models.generalize.objectives import ADAM_EPSILON, ALGORITHMS, Step
from nightround_models.generalize.scores import mean_auroc

TABLE_BATCH, GRID_BATCH = 128, 32  # per environment, as in the paper
STEPS_PER_CHECK = 10
PATIENCE = 7  # checks without a better validation score, counted from the end of warm-up
LANES = 5
ADAM = optax.scale_by_adam(eps=ADAM_EPSILON)


@dataclass(frozen=True)
class Examples:
    network: Network
    records: Floats
    targets: Floats
    score: Callable[[Floats, Floats], float] = mean_auroc
    """Judges predictions against targets; higher is better."""


@dataclass(frozen=True)
class Run:
    environments: Sequence[Ints]
    """The rows to train on."""
    validation: Mapping[str, Ints]
    """The rows that each selection rule judges by. One trajectory serves all rules."""
    learning_rate: float
    strength: float
    warm_up: int
    steps: int
    seed: tuple[int, ...]


@dataclass(frozen=True)
class Checkpoint:
    score: float
    step: int
    weights: Floats


class State(NamedTuple):
    weights: jax.Array
    adam: Any
    past_risks: jax.Array


class Orders(NamedTuple):
    """What one lane does until the next check."""

    begins: Any
    initial_weights: Any
    clears_adam: Any
    learning_rate: Any
    strength: Any
    minibatches: Any
    rings: Any
    validation: Any


def train(
    algorithm: str, examples: Examples, runs: Sequence[Run], lanes: int = LANES
) -> list[dict[str, Checkpoint]]:
    """For each run, the best checkpoint by each selection rule."""
    checked = max(sum(map(len, run.validation.values())) for run in runs)
    trainees = [_Trainee(run, examples, checked) for run in runs]
    # Slow learners go first, so that no lane is left to finish alone.
    waiting = sorted(trainees, key=lambda trainee: trainee.run.warm_up + 0.1 / trainee.run.learning_rate)
    seated = [waiting.pop() for _ in range(min(lanes, len(runs)))]
    records, targets = jax.device_put((examples.records, examples.targets))
    state = _blank_state(len(seated), len(seated[0].initial_weights), len(runs[0].environments))
    while not all(trainee.stopped for trainee in seated):
        orders = Orders(*map(np.array, zip(*(trainee.orders() for trainee in seated), strict=True)))
        state, predictions = _advance(algorithm, examples.network, records, targets, state, orders)
        weights, predictions = np.asarray(state.weights), np.asarray(predictions)
        for lane, trainee in enumerate(seated):
            trainee.check(weights[lane], predictions[lane])
            if trainee.stopped and waiting:
                seated[lane] = waiting.pop()
    return [trainee.best for trainee in trainees]


class _Trainee:
    """A run under way: draws its minibatches, keeps its best checkpoints and knows when to stop."""

    def __init__(self, run: Run, examples: Examples, checked: int) -> None:
        self.run, self.examples = run, examples
        self.rng = np.random.default_rng(run.seed)
        self.initial_weights = examples.network.initial_weights(self.rng)
        self.validation = np.resize(np.concatenate(list(run.validation.values())), checked)
        self.step = 0
        self.best = dict.fromkeys(run.validation, Checkpoint(-np.inf, 0, self.initial_weights))
        self.patient = set(run.validation)

    @property
    def stopped(self) -> bool:
        return not self.patient or self.step >= self.run.steps

    def orders(self) -> Orders:
        run = self.run
        batch = GRID_BATCH if self.examples.network.axes else TABLE_BATCH
        draws = self.rng.random((len(run.environments), STEPS_PER_CHECK, 1 + batch))
        minibatches = [
            rows[(draw[:, 1:] * len(rows)).astype(int)]
            for rows, draw in zip(run.environments, draws, strict=True)
        ]
        return Orders(
            begins=self.step == 0,
            initial_weights=self.initial_weights,
            clears_adam=self.step in (0, run.warm_up),
            learning_rate=run.learning_rate,
            strength=1.0 if self.step < run.warm_up else float(run.strength),
            minibatches=np.array(minibatches).swapaxes(0, 1),
            rings=draws[..., 0].T.argsort(),
            validation=self.validation,
        )

    def check(self, weights: Floats, predictions: Floats) -> None:
        if self.stopped:
            return
        self.step += STEPS_PER_CHECK
        for rule, rows in self.run.validation.items():
            judged, predictions = predictions[: len(rows)], predictions[len(rows) :]
            if rule not in self.patient:
                continue
            has_diverged = not np.isfinite(judged).all()
            score = -np.inf if has_diverged else self.examples.score(judged, self.examples.targets[rows])
            if score > self.best[rule].score:
                self.best[rule] = Checkpoint(score, self.step, weights.copy())
            elif self.step - max(self.best[rule].step, self.run.warm_up) >= PATIENCE * STEPS_PER_CHECK:
                self.patient.remove(rule)


def _blank_state(lanes: int, weights: int, environments: int) -> State:
    zeros = np.zeros((lanes, weights), np.float32)
    adam = optax.ScaleByAdamState(count=np.zeros(lanes, np.int32), mu=zeros, nu=zeros)
    return State(*jax.device_put((zeros, adam, np.zeros((lanes, environments), np.float32))))


# Loops this short run faster, and compile faster, without the optimiser's unrolling.
@partial(jax.jit, static_argnums=(0, 1), compiler_options={"xla_backend_optimization_level": 1})
def _advance(
    algorithm: str, network: Network, records: jax.Array, targets: jax.Array, state: State, orders: Orders
) -> tuple[State, jax.Array]:
    """Take every lane to its next check, and predict its validation rows."""

    def advance_lane(state: State, orders: Orders) -> tuple[State, jax.Array]:
        def take_step(state: State, drawn: tuple[jax.Array, jax.Array]) -> tuple[State, None]:
            rows, ring = drawn

            def objective(weights: jax.Array) -> tuple[jax.Array, jax.Array]:
                step = Step(
                    network,
                    weights,
                    records[rows],
                    targets[rows],
                    orders.strength,
                    orders.learning_rate,
                    state.past_risks,
                    ring,
                )
                return ALGORITHMS[algorithm].objective(step), step.risks

            gradient, risks = jax.grad(objective, has_aux=True)(state.weights)
            direction, adam = ADAM.update(gradient, state.adam)
            return State(
                state.weights - orders.learning_rate * direction, adam, state.past_risks + risks
            ), None

        state = State(
            weights=jnp.where(orders.begins, orders.initial_weights, state.weights),
            adam=jax.tree.map(lambda moment: jnp.where(orders.clears_adam, 0, moment), state.adam),
            past_risks=jnp.where(orders.begins, 0, state.past_risks),
        )
        state, _ = jax.lax.scan(take_step, state, (orders.minibatches, orders.rings))
        return state, network.predict(state.weights, records[orders.validation])

    return jax.vmap(advance_lane)(state, orders)
