import numpy as np
import pytest
from sklearn.metrics import f1_score, matthews_corrcoef, recall_score, roc_auc_score

from nightround.tasks.multilabel import Multilabel
from nightround_models import shifts
from nightround_models.generalization.scores import mean_auroc
from nightround_models.generalization.site_data import SiteData, SyntheticShift
from nightround_models.generalization.splits import Sites, draw_trial

SITES = Sites(("A", "B", "C"), "D", "E")
COUNT = 100_000


@pytest.fixture(scope="module")
def cohort():
    """The inputs are a telling measurement, an idle one and the sex. Each subject has two records."""
    rng = np.random.default_rng(0)
    subject = np.arange(COUNT) // 2
    positive, male = rng.random((2, COUNT)) < [[0.3], [0.5]]
    x = np.column_stack([rng.normal(positive), rng.normal(size=COUNT), male]).astype(np.float32)
    site = np.array(SITES.names)[subject % 5]
    return SiteData(x, np.float32(positive[:, None]), positive, site, subject, "M", male, Multilabel())


def by_site(cohort, values, among=True):
    return [values[(cohort.site == name) & among].mean() for name in SITES.names]


def test_the_corrupted_label_is_wrong_as_often_as_in_the_paper(cohort):
    shifted = SyntheticShift("corrupted-label", strength=0.3).apply(cohort, SITES, 0)
    wrong = shifted.records[:, -1] != cohort.positive
    assert by_site(cohort, wrong) == pytest.approx([0.2, 0.3, 0.4, 0.5, 0.9], abs=0.012)
    np.testing.assert_array_equal(shifted.records[:, :-1], cohort.records)
    np.testing.assert_array_equal(shifted.targets, cohort.targets)


def test_correlated_noise_is_drawn_per_subject_and_falls_on_the_idle_measurement(cohort):
    added = SyntheticShift("correlated-noise").apply(cohort, SITES, 0).records - cohort.records
    noise = added[:, 1] * np.where(cohort.positive, 1, -1)
    assert by_site(cohort, noise) == pytest.approx([0.5, 1, 1.5, 0, -1], abs=0.02)
    assert noise[cohort.site == "A"].std() == pytest.approx(0.5, abs=0.02)
    np.testing.assert_allclose(noise[::2], noise[1::2], atol=1e-5)
    assert not added[:, [0, 2]].any()


@pytest.mark.parametrize(("name", "shows_sex"), [("subsample-observed", 1), ("subsample-unobserved", 0)])
def test_subsampling_reaches_the_papers_prevalences(cohort, name, shows_sex):
    kept = SyntheticShift(name).apply(cohort, SITES, 0)
    male, female = (by_site(kept, kept.positive, among) for among in (kept.in_group, ~kept.in_group))
    assert male == pytest.approx([0.8, 0.7, 0.6, 0.3, 0.1], abs=0.02)
    assert female == pytest.approx([0.05, 0.1, 0.15, 0.3, 0.5], abs=0.02)
    assert sum(np.array_equal(column, kept.in_group) for column in kept.records.T) == shows_sex


def test_the_threshold_and_the_gaps_agree_with_scikit_learn():
    rng = np.random.default_rng(1)
    male = rng.random(300) < 0.4
    probability = rng.beta(1 + male, 3)
    y = rng.random(300) < probability
    threshold = max((f1_score(y, probability >= at), at) for at in np.arange(5, 90) / 100)[1]
    assert shifts.best_f1_threshold(probability, y) == threshold
    said = probability >= threshold
    gaps = shifts.fairness_gaps(said, y, male)
    recalls = [recall_score(y[rows], said[rows], average=None) for rows in (male, ~male)]
    assert [gaps.true_negative_rate, gaps.true_positive_rate] == pytest.approx(recalls[0] - recalls[1])
    assert gaps.predicted_positive_rate == pytest.approx(said[male].mean() - said[~male].mean())
    assert gaps.correlation == pytest.approx(matthews_corrcoef(said, male))
    assert np.isnan(shifts.fairness_gaps(said, y & male, male).true_positive_rate)


def test_auroc_agrees_with_scikit_learn_on_ties_and_skips_an_absent_label():
    rng = np.random.default_rng(2)
    y = rng.random((200, 3)) < [0.2, 0.5, 0]
    scores = np.round(rng.normal(y))
    assert mean_auroc(scores, y) == pytest.approx(roc_auc_score(y[:, :2], scores[:, :2]))


def test_no_subject_has_two_roles_even_when_seen_at_several_sites():
    rng = np.random.default_rng(3)
    site, subject = rng.choice(SITES.names, 6000), rng.integers(3000, size=6000)
    trials = draw_trial(SITES, site, subject, rng.random(6000) < 0.2, seed=0, number=1)
    for trial in trials.values():
        assert set(site[trial.test]) == {"E"}
        parts = (trial.environments, [*trial.validation.values()], [trial.test])
        roles = [set(subject[np.concatenate(rows)]) for rows in parts]
        assert sum(map(len, roles)) == len(set.union(*roles))
    split = trials["training-domains"]
    assert [set(site[rows]) for rows in split.environments] == [{"A"}, {"B"}, {"C"}]
    assert [set(site[rows]) for rows in split.validation.values()] == [{"A", "B", "C"}, {"D"}]


def test_algorithms_are_tested_on_the_whole_site_and_oracles_on_each_fifth_in_turn():
    site, positive = np.resize(SITES.names, 1000), np.arange(1000) < 250
    trials = [draw_trial(SITES, site, np.arange(1000), positive, 0, number) for number in range(5)]
    whole = np.flatnonzero(site == "E").tolist()
    assert all(trial["training-domains"].test.tolist() == whole for trial in trials)
    assert sorted(np.concatenate([trial["oracle"].test for trial in trials])) == whole
    assert [positive[trial["oracle"].test].sum() for trial in trials] == [10] * 5
