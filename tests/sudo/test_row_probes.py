import numpy as np
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from nightround.stats.sudo import Exceedance, RowProbes
from tests.support.clouds import clouds, correlation, simulate


@pytest.fixture(scope="module")
def shift():
    return simulate("shift", seed=0)


@pytest.fixture(scope="module")
def probes(shift):
    return RowProbes.fit(*shift.train, shift.model.predict_proba(shift.train[0]))


def profile_of(probes, features, probabilities):
    interval, value = probes.interval(probabilities), probes.discrepancy(features, probabilities)
    return probes.read(*(np.bincount(interval, value**power, 10) for power in range(3)))


def test_the_closed_form_matches_fitted_probes_scored_on_the_reference(shift, probes):
    def auc(first, second):
        probe = LogisticRegression().fit([first, second], [0, 1])
        return roc_auc_score(shift.train[1], probe.decision_function(shift.train[0]))

    rows = shift.field[0][:3]
    first, second = probes.partners + probes.centre
    expected = [np.mean([auc(w, b) - auc(a, w) for a, b in zip(first, second, strict=True)]) for w in rows]
    assert probes.discrepancy(rows, shift.model.predict_proba(rows)) == pytest.approx(expected, abs=0.02)


def test_batch_boundaries_change_nothing(shift, probes):
    x = np.tile(shift.field[0], (2, 1))
    p = shift.model.predict_proba(x)
    in_fives = [probes.discrepancy(x[start : start + 5], p[start : start + 5]) for start in range(0, 4000, 5)]
    np.testing.assert_allclose(np.concatenate(in_fives), probes.discrepancy(x, p), atol=1e-12)


def test_the_discrepancy_follows_the_true_share_and_the_middle_is_mixed(shift, probes):
    x, y = shift.field
    p = shift.model.predict_proba(x)
    profile = profile_of(probes, x, p)
    assert correlation(profile.discrepancy, probes.interval(p), y) < -0.9
    assert [profile.verdicts[index] for index in (0, 5, 9)] == ["reliable", "mixed", "reliable"]
    assert profile.mixed_share() == pytest.approx(profile.mixed[probes.interval(p)].mean())


def test_sums_give_the_mean_and_its_standard_error(probes):
    values = np.random.default_rng(0).uniform(-1, 1, 40)
    profile = probes.read(*(np.full(10, (values**power).sum()) for power in range(3)))
    assert profile.discrepancy[0] == pytest.approx(values.mean())
    assert profile.standard_error[0] == pytest.approx(values.std(ddof=1) / 40**0.5)


def test_thin_fractional_and_negative_counts_are_not_assessable(probes):
    count = np.array([-0.4, 0, 9.7, 30.5, 0, 0, 0, 0, 0, 0])
    profile = probes.read(count, 0.01 * count, -0.1 * count)
    assert profile.verdicts[:4] == ["not assessable"] * 3 + ["mixed"]
    assert profile.mixed_share() == pytest.approx(30.5 / 40.2)
    assert profile.mixed_share(np.ones(10)) is None
    assert profile.mixed_share(np.zeros(10)) is None


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ranges_hold_their_upper_edge_and_zero(dtype):
    p = np.array([0, 0.1, 0.1001, 0.3, 0.5, 0.6, 0.7, 1], dtype)
    assert RowProbes.interval(np.column_stack([1 - p, p])).tolist() == [0, 0, 1, 2, 4, 5, 6, 9]


def test_wild_values_stay_within_bounds(probes):
    x = np.array([[np.nan, 1], [np.inf, -np.inf], [1e300, 0], probes.partners[0, 0] + probes.centre])
    assert (np.abs(probes.discrepancy(x, np.full((4, 2), 0.5))) <= 1).all()


def test_of_three_classes_the_doubtful_ranges_are_mixed_and_so_are_confident_errors():
    parts = [((0, 0), 700, 0), ((3, 0), 700, 1), ((0, 3), 700, 2)]
    (x, y), (field, _) = (clouds(parts, 1, np.random.default_rng(seed)) for seed in (0, 1))
    model = LogisticRegression().fit(x, y)
    probes = RowProbes.fit(x, y, model.predict_proba(x))
    p = model.predict_proba(field)
    verdicts = profile_of(probes, field, p).verdicts
    assert (verdicts[0], verdicts[5], verdicts[9]) == ("not assessable", "mixed", "reliable")
    assert profile_of(probes, field, np.roll(p, 1, axis=1)).verdicts[9] == "mixed"


def test_a_reference_that_cannot_support_probes_is_refused():
    x, p = np.random.default_rng(0).normal(size=(300, 32)), np.full((300, 2), 0.5)
    with pytest.raises(ValueError, match="cannot tell"):
        RowProbes.fit(x, np.arange(300) % 2, p)
    with pytest.raises(ValueError, match="at least 10 records"):
        RowProbes.fit(x, (np.arange(300) < 9).astype(int), p)


def test_a_regression_becomes_a_probability_of_exceeding_the_threshold():
    predictions = np.linspace(-5, 7, 50)[:, np.newaxis]
    exceedance = Exceedance.fit(predictions, predictions + 2, threshold=1)
    expected = norm.sf(1, predictions[:, 0], 2)
    assert exceedance.probabilities(predictions)[:, 1] == pytest.approx(expected, abs=2e-4)
    assert exceedance.classes(np.array([[1.0], [1.1]])).tolist() == [0, 1]
