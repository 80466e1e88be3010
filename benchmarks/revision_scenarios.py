"""The three simulations of Feng et al. (2022): recalibration by group, revision, and ensembling.

python -m benchmarks.revision_scenarios
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.ensemble import GradientBoostingClassifier

from nightround.stats.logistic import Logistic, log_loss, logit
from nightround.stats.revision import BLR, MARBLR, Reviser
from nightround.stats.revision.regret import type_two_bound
from nightround.stats.sudo.probes import auc

DRAWS = 24
TEST_ROWS = 4000  # of each group
SCORED_EVERY = 10  # the second model is refitted as often; the paper does so every 2 rows
SHARE_OF_A = 0.2


@dataclass(frozen=True)
class Scenario:
    number: Literal[1, 2, 3]
    push: tuple[float, ...]
    """Per group, how far deployment moves the coefficients."""
    shifts: tuple[tuple[int, int, float], ...] = ()
    """The step, group and size of each later shift."""
    variant: str = ""


CYCLE = ((0, 0, 0.03), (55, 0, 0.03), (110, 0, 0.03))
GROUP_DECAY = ((100, 1, 0.12), (200, 0, 0.18), (300, 1, 0.12))
SCENARIOS = {
    "1 initial shift, group-aware": Scenario(1, (0.27, 0.2), variant="group-aware"),
    "1 decay, one slope": Scenario(1, (0.04, 0.04), GROUP_DECAY),
    "1 decay, group-aware": Scenario(1, (0.04, 0.04), GROUP_DECAY, "group-aware"),
    "2 initial shift": Scenario(2, (0.15,), ((0, 0, 0.15),)),
    "2 cyclical": Scenario(2, (0.15,), CYCLE, "cyclical"),
    "2 decay": Scenario(2, (0.15,), tuple((step, 0, 0.03) for step in (20, 50, 110, 210, 330))),
    "3 initial shift, good refits": Scenario(3, (0.15,), ((0, 0, 0.15),)),
    "3 initial shift, bad refits": Scenario(3, (0.15,), ((0, 0, 0.15),), "bad"),
}


class Rows(NamedTuple):
    x: np.ndarray
    """Ten inputs, then the group."""
    y: np.ndarray


def inputs(group, rng):
    return np.column_stack([rng.normal(0, 2, (len(group), 10)), group])


def chance(x, coefficients):
    """`coefficients` is (groups, 10), or one such for each row."""
    every_group = (coefficients @ x[:, :10, np.newaxis])[..., 0]
    return expit(every_group[np.arange(len(x)), x[:, 10].astype(int)])


def sample(count, coefficients, rng):
    x = inputs((rng.random(count) > SHARE_OF_A) * (coefficients.shape[-2] - 1), rng)
    return Rows(x, rng.random(count) < chance(x, coefficients))


def boosted(rows, trees, travel=40):
    """`travel` is the number of trees times the learning rate."""
    model = GradientBoostingClassifier(n_estimators=trees, learning_rate=travel / trees, max_depth=2)
    model.set_params(random_state=0).fit(*rows)
    return lambda x: model.predict_proba(x)[:, 1]


@cache
def beginning(groups, seed, effort):
    """The coefficients before deployment, the training rows, and the underlying model."""
    rng = np.random.default_rng([seed, 0])
    of_a = np.repeat([-0.6, -0.4], 5)
    coefficients = np.array([of_a, of_a[::-1]]) if groups == 2 else rng.normal(-0.35, 0.05, (1, 10))
    train, trees = sample(300, coefficients, rng), round((6000 if groups == 2 else 1000) * effort)
    return coefficients, train, boosted(train, trees, 0.04 * trees)


def drift(scenario, coefficients, rng):
    """The coefficients at each step: (steps, groups, 10)."""
    moved = 8 if scenario.number == 1 else 6
    path = np.tile(coefficients, (500, 1, 1))
    path[..., :moved] += np.array(scenario.push)[:, np.newaxis] * abs(rng.normal(size=(len(path[0]), moved)))
    for step, group, size in scenario.shifts:
        path[step:, group, :moved] += size * (abs(rng.normal(size=moved)) - path[step, group, :moved])
    return np.tile(path[:165], (3, 1, 1)) if scenario.variant == "cyclical" else path


def refitted(scenario, train, stream, step, effort):
    window = slice(None) if scenario.variant != "bad" or not step else slice(-75 if step < 200 else -30, None)
    seen = (np.concatenate([old[:270], new[:step]])[window] for old, new in zip(train, stream, strict=True))
    return boosted(Rows(*seen), max(20, round(200 * effort)), 40 * effort)


def arguments(scenario, x, probability, second):
    if scenario.number == 3:
        return {"probability": probability, "second": second(x)}
    if scenario.number == 2:
        return {"probability": probability, "covariates": x[:, :10]}
    by_group = logit(probability) * x[:, 10] if scenario.variant == "group-aware" else None
    return {"probability": probability, "covariates": by_group}


def scores(predicted, true, labels, weights):
    """The calibration index (ECI), the AUC and the expected log loss (NLL)."""
    smooth = np.polynomial.Polynomial.fit(predicted, true, 4)(predicted)
    loss = np.average(log_loss(logit(predicted), true), weights=weights)
    return 100 * np.mean((smooth - predicted) ** 2), auc(predicted[np.newaxis], labels)[0], loss


def type_two(reviser, path, stream_rows, labels, test_rows, test_x):
    """Regret against the best coefficients for each stretch between shifts, and MarBLR's bound on it."""
    starts = np.flatnonzero(np.diff(path, axis=0, prepend=np.nan).any(axis=(1, 2)))
    lengths, prior = np.diff(starts, append=len(path)), reviser.recursion.prior_mean
    rows = [np.concatenate(test_rows[first:last]) for first, last in stretches(starts, lengths)]
    true = [
        np.tile(chance(test_x, path[at]), len(z) // len(test_x)) for at, z in zip(starts, rows, strict=True)
    ]
    flat = 1e-6 * np.eye(len(prior))
    best = np.array([Logistic(prior, flat, *pair).mode() for pair in zip(rows, true, strict=True)])
    oracle = log_loss(np.vecdot(stream_rows, best.repeat(lengths, axis=0)), labels).sum()
    regret = reviser.regret + log_loss(stream_rows @ prior, labels).sum() - oracle
    return regret, type_two_bound(reviser.recursion, reviser.curvature, best, lengths)


def stretches(starts, lengths):
    return zip(starts // SCORED_EVERY, (starts + lengths) // SCORED_EVERY, strict=True)


def run(scenario, seed, effort=1.0):
    """One draw of coefficients, models and data. `effort` scales the number of trees."""
    groups, rng = len(scenario.push), np.random.default_rng([seed, 1])
    coefficients, train, model = beginning(groups, seed, effort)
    initial = sample(200 if scenario.number == 2 else 100, coefficients, rng)
    path = drift(scenario, coefficients, rng)
    stream, test = sample(len(path), path, rng), inputs(np.arange(groups).repeat(TEST_ROWS), rng)
    weights = np.where(test[:, 10], 1 - SHARE_OF_A, SHARE_OF_A)
    like_the_stream = np.flatnonzero(rng.random(len(test)) < weights / 2)
    on_stream, on_test = model(stream.x), model(test)

    revisers, history, stream_rows, test_rows = {}, defaultdict(list), [], []
    for step in range(0, len(path), SCORED_EVERY):
        second = refitted(scenario, train, stream, step, effort) if scenario.number == 3 else None
        if not revisers:
            given = arguments(scenario, initial.x, model(initial.x), second)
            given |= {"labels": initial.y, "regret_budget": 0.1 if scenario.number == 2 else 0.05}
            revisers = {"BLR": Reviser(**given, jumps=BLR), "MarBLR": Reviser(**given, jumps=MARBLR)}
        given, true = arguments(scenario, test, on_test, second), chance(test, path[step])
        truth = true, rng.random(len(true)) < true, weights
        history["locked"].append(scores(revisers["BLR"].locked(**given), *truth))
        test_rows.append(revisers["BLR"].rows(**given)[like_the_stream])
        for name, reviser in revisers.items():
            history[name].append(scores(reviser.predict(**given), *truth))
        for row in np.arange(len(path))[step : step + SCORED_EVERY, np.newaxis]:
            given = arguments(scenario, stream.x[row], on_stream[row], second)
            stream_rows.append(revisers["BLR"].rows(**given)[0])
            for reviser in revisers.values():
                reviser.update(labels=stream.y[row], **given)

    marblr = revisers["MarBLR"]
    against_oracle = type_two(marblr, path, np.array(stream_rows), stream.y, test_rows, test[like_the_stream])
    eci, area, nll = np.mean(list(history.values()), axis=1).T
    return {
        "ECI": eci,
        "AUC": area,
        "NLL": nll,
        "Type I": np.array([each.regret for each in revisers.values()]) / len(path),
        "Type I bound": np.array([each.regret_bound for each in revisers.values()]) / len(path),
        "budget": np.array([marblr.budget]),
        "Type II, bound": np.array(against_oracle) / len(path),
    }


def main():
    print("Mean (range) over draws. Locked / BLR / MarBLR; regrets are in nats a row.")
    for name, scenario in SCENARIOS.items():
        draws = [run(scenario, seed) for seed in range(DRAWS)]
        print(name)
        for figure in draws[0]:
            columns = np.transpose([draw[figure] for draw in draws])
            cells = (f"{c.mean():.3f} ({c.min():.3f} to {c.max():.3f})" for c in columns)
            print(f"  {figure:<15}", " / ".join(cells))
        worst = max(max(draw["Type I"] / draw["budget"]) for draw in draws)
        worst_two = max(np.divide(*draw["Type II, bound"]) for draw in draws)
        print(
            f"  at worst        Type I {worst:.2f} of the budget, Type II {worst_two:.2f} of its bound",
            flush=True,
        )


if __name__ == "__main__":
    main()
