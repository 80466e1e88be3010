import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, precision_score, roc_auc_score

from nightround.stats.sudo import Labelled, Profile, Sudo, equal_count_cuts, probes
from nightround.stats.sudo.profile import interval_of
from tests.support.clouds import clouds, correlation, simulate

NAN = np.nan


def audit(simulation, **settings):
    sudo = Sudo(Labelled(*simulation.train), Labelled(*simulation.heldout), **settings)
    return sudo, simulation.field[0], simulation.model.predict_proba(simulation.field[0])


def profile_with(discrepancy, count, classes=2):
    edges = np.linspace(0, 1, len(count) + 1)
    return Profile(edges, np.array(count, float), np.array(discrepancy), np.zeros(len(count)), 0.1, classes)


def test_the_authors_draws_give_the_authors_figures(shared, monkeypatch):
    oracle = json.loads((shared / "methods/oracle/sudo_shift.json").read_text())
    data = {name: np.array(values) for name, values in oracle.items()}
    draws = sorted(oracle["draws"], key=lambda draw: (draw["interval"], draw["repeat"]))
    recorded = [[draw[f"train_rows_class{label}"] for draw in draws[:5]] for label in (0, 1)]
    recorded += np.reshape([draw["wild_rows"] for draw in draws], (10, 5, 10)).tolist()
    monkeypatch.setattr(Sudo, "_draw", lambda *_: np.array(recorded.pop(0)))
    sudo = Sudo(Labelled(data["train_x"], data["train_y"]), Labelled(data["heldout_x"], data["heldout_y"]))
    p = np.column_stack([1 - data["wild_p"], data["wild_p"]])
    profile = sudo.profile(data["wild_x"], p)
    assert profile.discrepancy == pytest.approx(oracle["discrepancy"], abs=1e-3)
    per_draw = np.reshape([draw["auc_pseudo0"] - draw["auc_pseudo1"] for draw in draws], (10, 5))
    expected = per_draw.std(axis=1, ddof=1) * np.sqrt(1 / 5 + 10 / profile.count)
    assert profile.standard_error == pytest.approx(expected, abs=1e-3)
    found = correlation(profile.discrepancy, interval_of(p), data["wild_y"])
    assert found == pytest.approx(oracle["pearson"], abs=1e-3)


@pytest.mark.parametrize(("width", "scale"), [(2, 1), (20, 1), (64, 1), (64, 30), (3, 300), (500, 0.01)])
def test_probes_match_scikit_learn(width, scale):
    rows = (np.random.default_rng(0).normal(size=(4, 20, width)) + 3) * scale
    rows[:, 1] = rows[:, 0]
    rows[0, 15] = rows[0, 5]
    labels = np.arange(20) // 10
    for x, weights, intercept in zip(rows, *probes.fit_probes(rows, labels), strict=True):
        oracle = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(x, labels)
        assert weights * scale == pytest.approx(oracle.coef_[0] * scale, abs=1e-4)
        assert intercept == pytest.approx(oracle.intercept_[0], abs=1e-3)


@pytest.mark.parametrize("decimals", [0, 9])
def test_metrics_match_scikit_learn_with_and_without_ties(decimals):
    rng = np.random.default_rng(0)
    scores, truth = rng.normal(size=(3, 60)).round(decimals), rng.random(60) < 0.3
    scores[0] -= 9
    assert probes.auc(scores, truth) == pytest.approx([roc_auc_score(truth, row) for row in scores])
    assert probes.accuracy(scores, truth) == pytest.approx([accuracy_score(truth, row > 0) for row in scores])
    expected = [precision_score(truth, row > 0, zero_division=0) for row in scores]
    assert probes.precision(scores, truth) == pytest.approx(expected)


def test_fitting_in_blocks_changes_nothing(monkeypatch):
    sudo, x, p = audit(simulate("shift", 0))
    whole = sudo.profile(x, p)
    monkeypatch.setattr(probes, "BLOCK_VALUES", 3000)
    assert sudo.profile(x, p).discrepancy == pytest.approx(whole.discrepancy)


@pytest.mark.parametrize(
    ("setting", "lowest", "highest"),
    [
        ("shift", -1, -0.93),
        ("imbalance", -1, -0.93),
        ("third class", -1, -0.93),
        ("overlap", -0.3, 0.3),
        ("inversion", 0.7, 0.86),
        ("far inversion", 0.56, 0.71),
    ],
)
def test_it_works_and_fails_where_the_paper_says(setting, lowest, highest):
    found = []
    for seed in range(30):
        simulation = simulate(setting, seed)
        sudo, x, p = audit(simulation, seed=seed)
        found.append(correlation(sudo.profile(x, p).discrepancy, interval_of(p), simulation.field[1]))
    assert lowest < np.median(found) < highest


def test_a_range_of_too_few_sessions_is_not_assessable_however_many_records_it_has():
    sudo, x, p = audit(simulate("shift", 0), intervals=4)
    session = np.where(p[:, 1] > 0.75, np.arange(len(x)) % 9, 9 + np.arange(len(x)))
    profile = sudo.profile(x, p, session)
    assert profile.assessable.tolist() == [True, True, True, False]
    assert profile.count.sum() == len(x)
    nothing = sudo.profile(x[:5], p[:5])
    assert (set(nothing.verdicts), nothing.aurcc, nothing.mixed_share()) == ({"not assessable"}, None, None)


def test_the_curve_weighs_both_ends_alike_and_counts_each_range_where_it_lies():
    profile = profile_with([0.8, 0.2, -0.1, -0.6], [10, 40, 20, 30])
    completeness, reliability = profile.curve()
    assert completeness == pytest.approx([0, 0.4, 1])
    assert reliability == pytest.approx([1, 0.7, 0.425])
    assert profile.aurcc == pytest.approx(0.4 * 0.85 + 0.6 * 0.5625)


def test_the_curve_passes_over_ranges_that_are_not_assessable():
    assert np.array(profile_with([NAN, 0.2, NAN, NAN], [5, 90, 5, 0]).curve()).tolist() == [[0, 1], [1, 0.2]]
    of_three = profile_with([NAN, -0.2, 0.4], [0, 50, 50], classes=3)
    assert np.array(of_three.curve()).tolist() == [[0, 0.5, 1], [1, 0.4, 0.2]]


def test_a_better_model_has_the_larger_aurcc():
    sudo, x, p = audit(simulate("shift", 0))
    assert sudo.profile(x, p).aurcc > sudo.profile(x, np.random.default_rng(0).permutation(p)).aurcc + 0.2


def test_the_gap_shows_a_subgroup_on_which_the_model_guesses():
    sudo, x, p = audit(simulate("shift", 0), intervals=2, draw_size=50, repeats=20)
    served = sudo.profile(x[:1000], p[:1000])
    gap, error = served.gap(sudo.profile(x[1000:], p[:1000]))
    assert gap[1] < -3 * error[1]
    gap, error = served.gap(sudo.profile(x[1000:], p[1000:]))
    assert abs(gap[1]) < 3 * error[1]


def test_the_gap_between_like_groups_stays_within_its_standard_error():
    scores = []
    for seed in range(10):
        sudo, x, p = audit(simulate("shift", seed), repeats=40, seed=seed)
        gap, error = sudo.profile(x[:400], p[:400]).gap(sudo.profile(x[400:800], p[400:800]))
        scores += list(gap / error)
    assert 0.2 < np.nanstd(scores) < 1


def test_ranges_may_be_cut_anywhere_or_filled_alike():
    sudo, x, p = audit(simulate("shift", 0), intervals=[0.5, 0.05])
    profile = sudo.profile(x, p)
    assert profile.count.tolist() == np.histogram(p[:, 1], [0, 0.05, 0.5, 1])[0].tolist()
    sharpened = p**3 / (p**3).sum(axis=1, keepdims=True)
    even = replace(sudo, intervals=equal_count_cuts(sharpened, 5)).profile(x, sharpened)
    assert even.count == pytest.approx(400, abs=10)
    assert equal_count_cuts(np.eye(2)) == [0.5]


def test_a_range_split_between_two_of_three_classes_is_mixed_though_the_third_is_absent():
    parts = [((0, 0), 600, 0), ((3, 0), 600, 1), ((0, 3), 600, 2)]
    train, heldout, (x, y) = (clouds(parts, 1, np.random.default_rng(seed)) for seed in range(3))
    sudo = Sudo(Labelled(*train), Labelled(*heldout), draw_size=40, repeats=10)
    p = np.array([[0.65, 0.3, 0.05], [0.65, 0.3, 0.05], [0.02, 0.03, 0.95]])[y]
    verdicts = sudo.profile(x, p).verdicts
    assert (verdicts[5], verdicts[6], verdicts[9]) == ("not assessable", "mixed", "reliable")


def test_bad_arguments_are_refused_with_the_cause():
    sudo, x, p = audit(simulate("shift", 0))
    for cause, call in {
        "must be finite": lambda: sudo.profile(x * NAN, p),
        "same columns": lambda: sudo.profile(x[:, :1], p),
        "between 0 and 1": lambda: sudo.profile(x, np.log(p)),
        "for each class": lambda: sudo.profile(x, p[:, 1]),
        "501 records": lambda: replace(sudo, draw_size=501).profile(x, p),
        "one of auc": lambda: replace(sudo, metric="f1"),
        "cut at probabilities": lambda: replace(sudo, intervals=[0.5, NAN]),
        "2 repeats": lambda: replace(sudo, repeats=1),
    }.items():
        with pytest.raises(ValueError, match=cause):
            call()
