"""The loop that trains runs side by side, against the plain one of a tutorial."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from nightround.tasks.multilabel import Multilabel
from nightround_models.generalization.network import Architecture
from nightround_models.generalization.splits import Split
from nightround_models.generalization.training import (
    PATIENCE,
    STEPS_PER_CHECK,
    TABLE_BATCH,
    Configuration,
    Examples,
    train,
)

NETWORK = Architecture((3,), (Multilabel(),))
X = np.random.default_rng(0).normal(size=(400, 3)).astype(np.float32)
Y = (X[:, :1] + np.random.default_rng(1).normal(size=(400, 1)) > 0).astype(np.float32)
SPLIT = Split(
    environments=[np.arange(100), np.arange(100, 300)],
    validation={"one": np.arange(300, 360), "other": np.arange(360, 400)},
    test=np.arange(0),
)
RUN = Configuration(learning_rate=1e-3, strength=50, warm_up=20, seed=(3,))


def scripted(scores):
    """Examples whose two selection rules see these scores, check after check."""
    remaining = {60: iter(scores[0]), 40: iter(scores[1])}
    return Examples(NETWORK, X, Y, lambda predictions, _: next(remaining[len(predictions)]))


def plain_vrex(run, steps):
    rng = np.random.default_rng(run.seed)
    weights = torch.tensor(NETWORK.initial_weights(rng), requires_grad=True)

    def risk(rows):
        _, logits = NETWORK.apply(weights[None], torch.tensor(X[None, rows]))
        return torch.nn.functional.binary_cross_entropy_with_logits(logits[0], torch.tensor(Y[rows]))

    for number in range(steps):
        if number in (0, run.warm_up):
            adam = torch.optim.Adam([weights], run.learning_rate)
        if number % STEPS_PER_CHECK == 0:
            draws = rng.random((2, STEPS_PER_CHECK, 1 + TABLE_BATCH))[..., 1:]
        drawn = zip(SPLIT.environments, draws[:, number % STEPS_PER_CHECK], strict=True)
        risks = torch.stack([risk(own[(draw * len(own)).astype(int)]) for own, draw in drawn])
        adam.zero_grad()
        (risks.mean() + (1 if number < run.warm_up else run.strength) * risks.var(correction=0)).backward()
        adam.step()
    return weights.detach()


def test_a_run_follows_adam_through_warm_up_and_after():
    runs = [replace(RUN, seed=(seed,)) for seed in range(5)]
    found = [best["one"] for best in train("VREx", scripted([range(20), range(20)]), SPLIT, runs, 40)]
    assert {best.step for best in found} == {40}
    gaps = [(best.weights - plain_vrex(run, 40)).abs().max() for best, run in zip(found, runs, strict=True)]
    assert np.median(gaps) < 2e-6  # now and then, rounding tips a unit over the kink of its ReLU


def test_each_rule_keeps_its_own_best_and_loses_patience_only_after_warm_up():
    warm_up = 2 * PATIENCE
    late_gain = [1, *[0] * (warm_up + PATIENCE - 2), 2, *[0] * PATIENCE]
    too_late = [1, *[0] * (warm_up + PATIENCE - 1), 2]
    run = replace(RUN, warm_up=warm_up * STEPS_PER_CHECK)
    (best,) = train("VREx", scripted([late_gain, too_late]), SPLIT, [run], 10_000)
    assert (best["one"].score, best["one"].step) == (2, (warm_up + PATIENCE) * STEPS_PER_CHECK)
    assert (best["other"].score, best["other"].step) == (1, STEPS_PER_CHECK)


@pytest.mark.parametrize("algorithm", ["GroupDRO", "VREx", "IGA"])
def test_a_run_does_not_depend_on_its_neighbours_even_if_they_diverge(algorithm):
    examples = Examples(NETWORK, X, Y)
    runs = [
        Configuration(rate, 1.0, warm_up, (seed,))
        for seed, (rate, warm_up) in enumerate([(1e-3, 20), (1e30, 0), (3e-3, 0), (1e31, 10), (1e-4, 90)])
    ]
    for run, beside in zip(runs, train(algorithm, examples, SPLIT, runs, 120), strict=True):
        (alone,) = train(algorithm, examples, SPLIT, [run], 120)
        assert beside["one"].score == pytest.approx(alone["one"].score, abs=2e-3)
        assert (beside["one"].score == -np.inf) == (run.learning_rate > 1)
        np.testing.assert_allclose(beside["one"].weights, alone["one"].weights, atol=1e-4)
