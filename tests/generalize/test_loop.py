"""The vectorised loop against the plain one of a tutorial."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from nightround_models.generalize.loop import PATIENCE, STEPS_PER_CHECK, TABLE_BATCH, Examples, Run, train
from nightround_models.generalize.network import Head, Network

NETWORK = Network((3,), (Head("multilabel", 1),))
X = np.random.default_rng(0).normal(size=(400, 3)).astype(np.float32)
Y = (X[:, :1] + np.random.default_rng(1).normal(size=(400, 1)) > 0).astype(np.float32)
RUN = Run(
    environments=[np.arange(100), np.arange(100, 300)],
    validation={"one": np.arange(300, 360), "other": np.arange(360, 400)},
    learning_rate=1e-3,
    strength=50,
    warm_up=20,
    steps=40,
    seed=(3,),
)


def scripted(scores):
    """Examples whose two selection rules see these scores, check after check."""
    remaining = {60: iter(scores[0]), 40: iter(scores[1])}
    return Examples(NETWORK, X, Y, lambda predictions, _: next(remaining[len(predictions)]))


def plain_vrex(run):
    @jax.jit
    def step(weights, state, rows, strength):
        def objective(weights):
            risks = jnp.array([NETWORK.loss(NETWORK.apply(weights, x)[1], y).mean() for x, y in rows])
            return risks.mean() + strength * risks.var()

        update, state = adam.update(jax.grad(objective)(weights), state)
        return weights + update, state

    rng, adam = np.random.default_rng(run.seed), optax.adam(run.learning_rate)
    weights = NETWORK.initial_weights(rng)
    for number in range(run.steps):
        if number in (0, run.warm_up):
            state = adam.init(weights)
        if number % STEPS_PER_CHECK == 0:
            draws = rng.random((2, STEPS_PER_CHECK, 1 + TABLE_BATCH))[..., 1:]
        drawn = zip(run.environments, draws[:, number % STEPS_PER_CHECK], strict=True)
        rows = [own[(draw * len(own)).astype(int)] for own, draw in drawn]
        strength = 1.0 if number < run.warm_up else float(run.strength)
        weights, state = step(weights, state, [(X[each], Y[each]) for each in rows], strength)
    return weights


def test_a_run_follows_adam_through_warm_up_and_after():
    (best,) = train("VREx", scripted([range(4), range(4)]), [RUN])
    assert best["one"].step == RUN.steps
    np.testing.assert_allclose(best["one"].weights, plain_vrex(RUN), atol=2e-5)


def test_each_rule_keeps_its_own_best_and_loses_patience_only_after_warm_up():
    warm_up = 2 * PATIENCE
    late_gain = [1, *[0] * (warm_up + PATIENCE - 2), 2, *[0] * PATIENCE]
    too_late = [1, *[0] * (warm_up + PATIENCE - 1), 2]
    run = replace(RUN, warm_up=warm_up * STEPS_PER_CHECK, steps=10_000)
    (best,) = train("VREx", scripted([late_gain, too_late]), [run])
    assert (best["one"].score, best["one"].step) == (2, (warm_up + PATIENCE) * STEPS_PER_CHECK)
    assert (best["other"].score, best["other"].step) == (1, STEPS_PER_CHECK)


def test_a_run_does_not_depend_on_its_neighbours_even_if_they_diverge():
    examples = Examples(NETWORK, X, Y)
    runs = [
        replace(RUN, seed=(seed,), learning_rate=rate, steps=steps)
        for seed, (rate, steps) in enumerate([(1e-3, 20), (1e30, 10), (1e-2, 60), (3e-3, 30), (1e31, 20)])
    ]
    runs[1] = replace(runs[1], warm_up=50)  # so that a healthy run inherits its lane
    together = train("VREx", examples, runs, lanes=2)
    for run, beside in zip(runs, together, strict=True):
        (alone,) = train("VREx", examples, [run])
        assert beside["one"].score == pytest.approx(alone["one"].score, abs=2e-3)
        assert (beside["one"].score == -np.inf) == (run.learning_rate > 1)
        np.testing.assert_allclose(beside["one"].weights, alone["one"].weights, atol=1e-4)
