import numpy as np
import pytest
from scipy import stats

from benchmarks.false_alarms import SCENARIOS, share_within_budget
from nightround.stats import cusum
from nightround.stats.alarms import BEST_ODDS, STAKES, Detector, allowance, design_effect, evidence
from tests.support import bundles


def first_alarms(draw, floor, limit, threshold, runs, steps, detector=None):
    detector = detector or Detector.fresh(np.full(runs, float(threshold)))
    first = np.full(runs, np.inf)
    for step in range(1, steps + 1):
        tripped = detector.advance(evidence(draw((runs, 11)), floor, limit).sum(axis=1))
        first[tripped & np.isinf(first)] = step
    return first


def test_the_statistic_is_the_sum_over_every_possible_start():
    values = np.random.default_rng(0).random(30)
    detector = Detector.fresh(np.array([1e12]))
    for seen, value in enumerate(values, 1):
        detector.advance(evidence(np.array([value]), 0, 0.5))
        for stake, statistic in zip(STAKES, detector.statistic[0], strict=True):
            returns = 1 + stake * (values[:seen] / 0.5 - 1)
            assert statistic == pytest.approx(sum(returns[start:].prod() for start in range(seen)))


@pytest.mark.parametrize("value", [0.0, 1.0])
def test_a_run_of_equal_steps_can_be_taken_at_once(value):
    log_return = evidence(np.array([value]), 0, 0.4)
    at_once, one_by_one = Detector.fresh(np.array([1e9])), Detector.fresh(np.array([1e9]))
    at_once.advance(log_return, steps=17)
    for _ in range(17):
        one_by_one.advance(log_return)
    assert at_once.statistic == pytest.approx(one_by_one.statistic)


@pytest.mark.parametrize("shape", [0.05, 1, 20])
def test_false_alarms_stay_within_budget_at_the_limit_whatever_the_distribution(shape):
    rng = np.random.default_rng(1)
    first = first_alarms(lambda size: rng.beta(shape, 4 * shape, size), 0, 0.2, 50, runs=300, steps=600)
    assert np.minimum(first, 600).mean() >= 50


def test_a_long_healthy_history_does_not_delay_the_alarm():
    def delay(healthy_pools):
        rng, detector = np.random.default_rng(2), Detector.fresh(np.full(200, 909.0))
        first_alarms(lambda size: rng.beta(1, 9, size), 0, 0.2, None, 200, healthy_pools, detector)
        return first_alarms(lambda size: rng.beta(1, 2, size), 0, 0.2, None, 200, 30, detector).mean()

    assert delay(1000) <= delay(0) + 0.2 < 6


def test_no_single_session_raises_an_alarm():
    at_the_limit, extreme = np.full(10, 0.01), np.array([1e9])
    pool = evidence(np.concatenate([at_the_limit, extreme]), 0, 0.01).sum(axis=0, keepdims=True)
    assert pool.max() < np.log(BEST_ODDS)
    assert not Detector.fresh(np.array([909.0])).advance(pool).any()


def test_allowance_is_students_bound_and_one_more_bad_subject_for_symmetric_values():
    half = np.random.default_rng(3).normal(size=30)
    values = np.concatenate([half, -half])
    expected = stats.t.ppf(0.95, 59) * stats.sem(values) + values.max() / 60
    assert allowance(values[:, None], np.arange(60)) == pytest.approx([expected], rel=1e-3)


def test_repeating_a_subjects_sessions_does_not_shrink_the_allowance():
    values = np.random.default_rng(4).exponential(size=(40, 1))
    repeated = allowance(np.repeat(values, 5, axis=0), np.repeat(np.arange(40), 5))
    assert repeated == pytest.approx(allowance(values, np.arange(40)))


def test_allowance_covers_the_true_mean_of_skewed_values():
    samples = np.random.default_rng(5).exponential(size=(60, 4000))
    covered = samples.mean(axis=0) + allowance(samples, np.arange(60)) >= 1
    assert 0.95 <= covered.mean() <= 0.985


def test_design_effect_follows_kishs_formula():
    rng, subject = np.random.default_rng(6), np.repeat(np.arange(4000), 5)
    alone = rng.normal(size=len(subject))
    values = np.column_stack([alone + rng.normal(size=4000)[subject], alone, np.ones(len(subject))])
    assert design_effect(values, subject) == pytest.approx([1 + 4 * 0.5, 1, 1], rel=0.05)


@pytest.mark.parametrize("scenario", ["harm, error near 22%", "harm, 5 sessions in a row per subject"])
def test_the_false_alarm_budget_holds_at_the_edge_with_a_small_reference(scenario, tmp_path):
    assert (
        share_within_budget(bundles.build(tmp_path), SCENARIOS[scenario], 60, references=40, budgets=3) >= 0.9
    )


def test_many_pools_at_once_are_judged_as_one_by_one():
    returns = evidence(np.random.default_rng(7).random((60, 3)), 0, np.array([0.4, 0.5, 0.6]))
    at_once, one_by_one = Detector.fresh(np.full(3, 1e6)), Detector.fresh(np.full(3, 1e6))
    at_once.scan(returns[:20], np.ones(20))
    at_once.scan(returns[20:], np.ones(40))
    for step in returns:
        one_by_one.advance(step)
    assert at_once.statistic == pytest.approx(one_by_one.statistic)


def test_the_cusum_follows_its_recursion():
    moves, expected = np.random.default_rng(8).integers(-4, 4, (50, 6)), [np.arange(6)]
    for move in moves:
        expected.append(np.maximum(expected[-1] + move, 0))
    assert np.array_equal(cusum.path(np.arange(6), moves), expected[1:])


@pytest.mark.parametrize("sessions", [1, 5, 11])
def test_a_cusum_step_is_a_fair_bet_at_the_allowed_shift_though_rounded(sessions):
    sums = np.random.default_rng(9).normal(0.5 * sessions, np.sqrt(11), 400_000)
    assert 0.9 < np.exp(cusum.steps(sums, np.array(sessions), np.array(11), 0.5, 11)).mean() < 1.03
