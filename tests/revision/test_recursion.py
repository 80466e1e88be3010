import json
from itertools import product

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

from nightround.stats.logistic import log_loss, logit
from nightround.stats.revision import BLR, MARBLR, Jumps, Recursion, Reviser
from nightround.stats.revision.regret import (
    LOG_LOSS_CURVATURE,
    PUBLISHED_SCALES,
    curvature_of,
    type_one_bound,
    type_two_bound,
    widest_prior,
)

SUDDEN = Jumps(0.02, 4)


def oracle(shared, name):
    return json.loads((shared / f"methods/oracle/{name}.json").read_text())


def exactly(expected):
    return pytest.approx(np.array(expected), rel=0, abs=1e-9)


@pytest.mark.parametrize("name", ["blr_d2_batch1", "blr_d12_batch1", "blr_d4_batch20"])
def test_blr_matches_the_authors_at_every_step(shared, name):
    case = oracle(shared, name)
    recursion = Recursion(np.array(case["prior_mean"]), np.array(case["prior_cov"]), BLR)
    posterior = recursion.start()
    for step in case["steps"]:
        assert expit(step["z"] @ posterior.mean) == exactly(step["pred_before"])
        posterior = recursion.update(posterior, np.array(step["z"]), np.array(step["y"]))
        assert posterior.mean == exactly(step["mean"])
        assert posterior.covariance == exactly(step["cov"])
        assert expit(case["probe_z"] @ posterior.mean) == exactly(step["probe_pred"])


def test_the_bound_and_the_chosen_prior_match_the_authors(shared):
    for case in oracle(shared, "prior_selection")["cases"]:
        shape, jumps = np.array(case["inverse_information"]), Jumps(case["alpha"], case["delta2"])
        curvature = curvature_of(np.array(case["z"]), np.ones(len(case["z"]))) / LOG_LOSS_CURVATURE
        rows = case["T"] * case["n"]
        bounds = [
            type_one_bound(scale * shape, jumps, curvature, rows, case["T"]) for scale in PUBLISHED_SCALES
        ]
        assert np.array(bounds) / rows == exactly(case["average_bound_on_grid"])
        assert widest_prior(shape, jumps, curvature, case["budget"], rows, case["n"]) == exactly(
            case["prior_cov"]
        )


def changing_stream(seed, slopes=(1.0, -1.0), steps=40, batch=5):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(steps * len(slopes), batch, 1))
    return rows, rng.random(rows.shape[:2]) < expit(rows[..., 0] * np.repeat(slopes, steps)[:, np.newaxis])


def predictions(recursion, rows, labels):
    posterior, predicted = recursion.start(), []
    for z, y in zip(rows, labels, strict=True):
        predicted.append(recursion.predict(posterior, z))
        posterior = recursion.update(posterior, z, y)
    return np.array(predicted)


def filtered_on_a_grid(mean, variance, jumps, rows, labels):
    grid = np.linspace(-6, 6, 601)
    jump = norm.pdf(grid[:, np.newaxis], grid, np.sqrt(jumps.size * variance))
    density, predicted = norm.pdf(grid, mean, np.sqrt(variance)), []
    for z, y in zip(rows, labels, strict=True):
        density = (1 - jumps.probability) * density + jumps.probability * jump / jump.sum(axis=0) @ density
        chance = expit(z * grid)
        predicted.append(chance @ density / density.sum())
        density = density * np.where(y[:, np.newaxis], chance, 1 - chance).prod(axis=0)
    return np.array(predicted)


@pytest.mark.parametrize(("jumps", "allowed"), [(MARBLR, 0.01), (SUDDEN, 0.02)])
def test_marblr_follows_an_exact_filter(jumps, allowed):
    stream = changing_stream(0)
    exact = filtered_on_a_grid(1, 0.25, jumps, *stream)
    found = predictions(Recursion(np.ones(1), np.full((1, 1), 0.25), jumps), *stream)
    assert np.abs(found - exact).mean() < allowed


def test_after_a_sudden_change_marblr_has_less_type_two_regret_than_blr_and_both_keep_their_bounds():
    regrets = {BLR: [], SUDDEN: []}
    for seed, jumps in product(range(3), regrets):
        rows, labels = changing_stream(seed, steps=200, batch=1)
        halves = zip(rows.reshape(2, -1, 1), labels.reshape(2, -1), strict=True)
        best = np.array(
            [LogisticRegression(C=1e9, fit_intercept=False).fit(*half).coef_[0] for half in halves]
        )
        recursion = Recursion(np.ones(1), np.full((1, 1), 0.25), jumps)
        loss = log_loss(logit(predictions(recursion, rows, labels)), labels).sum()
        regret = loss - log_loss(rows[..., 0] * best.repeat(200, axis=0), labels).sum()
        curvature = curvature_of(rows[:, 0], np.ones(400))
        assert regret < type_two_bound(recursion, curvature, best, np.array([200, 200]))
        regrets[jumps].append(regret)
    assert np.mean(regrets[SUDDEN]) < np.mean(regrets[BLR]) / 2


@pytest.fixture
def calibrated():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.05, 0.95, 20_000)
    return p, rng.random(len(p)) < p


@pytest.mark.parametrize("rows", [1500, 19_000])
def test_one_large_and_surprising_batch_gives_the_logistic_regression(calibrated, rows):
    p, y = calibrated
    reviser = Reviser(p[-100:], y[-100:], batch_size=rows, horizon=rows)
    reviser.update(p[:rows], ~y[:rows])
    assert reviser.predict([0.1, 0.9]) == pytest.approx([0.9, 0.1], abs=0.08)


@pytest.mark.parametrize("jumps", [BLR, MARBLR])
def test_outcomes_chosen_to_contradict_the_reviser_stay_within_the_bound(calibrated, jumps):
    p, y = calibrated
    reviser = Reviser(p[-100:], y[-100:], jumps=jumps)
    for one in p[:500, np.newaxis]:
        reviser.update(one, reviser.predict(one) < reviser.locked(one))
    assert 0 < reviser.regret < reviser.regret_bound < 500 * reviser.budget


def test_bad_arguments_are_refused_with_the_cause(calibrated):
    p, y = (each[:100] for each in calibrated)
    for cause, call in {
        "both outcomes": lambda: Reviser(p, y | True),
        "between 0 and 1": lambda: Reviser(logit(p), y),
        "must vary": lambda: Reviser(p, y, covariates=np.ones(100)),
        "must be finite": lambda: Reviser(p, y, covariates=p * np.nan),
        "regret budget": lambda: Reviser(p, y, regret_budget=1e-6),
        "same covariates": lambda: Reviser(p, y).predict(p, second=p),
        "0 or 1": lambda: Reviser(p, y).update(p, 2 * y),
    }.items():
        with pytest.raises(ValueError, match=cause):
            call()
