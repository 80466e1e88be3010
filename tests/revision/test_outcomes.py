import numpy as np
import pytest
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression

from nightround.errors import NightroundError
from nightround.outcomes.tracker import OutcomeState, OutcomeTracker
from nightround.stats.revision.baseline import OutcomeBaseline
from nightround.stats.tasks import Task


def binary(rng, count, intercept=0.0, slope=1.0, centre=0.5):
    score = rng.normal(centre, 1.5, count)
    labels = rng.random(count) < expit(intercept + slope * score)
    return np.column_stack([expit(-score), expit(score)]), labels.astype(int)


def multiclass(rng, count):
    p = softmax(rng.normal(0, 3, (count, 4)), axis=1)
    return p, (rng.random((count, 1)) > p.cumsum(axis=1)).sum(axis=1)


def multilabel(rng, count):
    p = expit(rng.normal(0, 3, (count, 3)))
    return p, (rng.random(p.shape) < p).astype(float)


def regression(rng, count):
    predictions = rng.normal(1.2, 0.3, (count, 1))
    return predictions, predictions + rng.normal(0, 0.1, (count, 1))


def tracker_for(kind, predictions, labels, **options):
    each = np.arange(len(labels))
    options = {"session": each, "subject": each, "tolerance": 0.05} | options
    baseline = OutcomeBaseline.fit(Task(kind), predictions, labels, **options)
    return OutcomeTracker(Task(kind), baseline, groups=tuple("ABC"[: options.get("groups", 0)]))


def feed(tracker, predictions, labels, state=None):
    state = state or tracker.start()
    for start in range(0, len(labels) - 10, 11):
        state = tracker.apply(state, predictions[start : start + 11], labels[start : start + 11])
    return state


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def tracker(rng):
    return tracker_for("classification", *binary(rng, 1500), group=np.arange(1500) % 3, groups=3)


@pytest.mark.parametrize(
    ("kind", "draw"),
    [
        ("classification", binary),
        ("classification", multiclass),
        ("multilabel", multilabel),
        ("regression", regression),
    ],
)
def test_every_task_is_quiet_when_healthy_and_alarms_when_outcomes_stop_matching(rng, kind, draw):
    tracker = tracker_for(kind, *draw(rng, 500))
    predictions, labels = draw(rng, 2200)
    healthy = feed(tracker, predictions, labels)
    report = tracker.report(healthy)
    assert not healthy.raised
    assert report.observed_error == pytest.approx(Task(kind).loss(predictions, labels).mean(), rel=1e-3)
    assert (report.revision is not None) == (draw is binary)
    faulty = feed(tracker, predictions[:220], labels[-220:], healthy)
    assert 2200 < faulty.raised_at <= 2420
    assert tracker.report(faulty).recent_error > 1.4 * report.observed_error


def test_slope_and_intercept_agree_with_a_logistic_regression(rng, tracker):
    predictions, labels = binary(rng, 2200, intercept=-1, slope=0.6)
    revision = tracker.report(feed(tracker, predictions, labels)).revision
    oracle = LogisticRegression(C=1e9).fit(logit(predictions[:, 1:]), labels)
    assert revision.intercept == pytest.approx(oracle.intercept_[0], abs=0.1)
    assert revision.slope == pytest.approx(oracle.coef_[0, 0], abs=0.07)
    assert revision.regret < -0.1


def test_another_case_mix_is_no_fault_even_for_a_model_that_was_never_calibrated(rng):
    tracker = tracker_for("classification", *binary(rng, 3000, slope=0.5, centre=3))
    assert not feed(tracker, *binary(rng, 3300, slope=0.5, centre=1)).raised


def test_the_alarm_stays_until_acknowledged_and_learning_survives_that(rng, tracker):
    state = feed(tracker, *binary(rng, 550), feed(tracker, *binary(rng, 220, intercept=-2)))
    assert state.raised_at <= 110
    restarted = tracker.acknowledge(state)
    assert (restarted.raised, restarted.wealth) == (False, tracker.start().wealth)
    assert tracker.report(restarted) == tracker.report(state)


def test_a_file_sorted_by_outcome_gives_the_same_as_a_shuffled_one(rng, tracker):
    predictions, labels = binary(rng, 3000)
    order = np.argsort(labels)
    state = tracker.apply(tracker.start(), predictions[order], labels[order])
    assert not state.raised
    assert state.cohorts == tracker.apply(tracker.start(), predictions, labels).cohorts


def test_fewer_sessions_than_a_pool_are_refused(rng, tracker):
    with pytest.raises(NightroundError, match="at least 11 sessions, and this one has 10"):
        tracker.apply(tracker.start(), *binary(rng, 40), session=np.arange(40) // 4)
    assert tracker.report(tracker.start()) is None


def test_a_session_counts_once_however_many_records_it_has(rng, tracker):
    predictions, labels = binary(rng, 20)
    session = np.repeat(np.arange(20), rng.integers(1, 5, 20))
    repeated = tracker.apply(tracker.start(), predictions[session], labels[session], session=session)
    assert repeated == tracker.apply(tracker.start(), predictions, labels)


@pytest.mark.parametrize(
    ("sizes", "stored"),
    [
        ((0, 20, 12, 11), [20, 12, 11]),
        ((0, 20, 12, 1), [20, 0, 0]),
        ((1, 20, 12, 11), [20, 12, 0]),
        ((0, 20, 0, 10), [0, 0, 0]),
        ((5, 20, 3, 3), [20, 0, 0]),
    ],
)
def test_a_small_group_shows_neither_directly_nor_by_subtraction(rng, tracker, sizes, stored):
    group = np.repeat([-1, 0, 1, 2], sizes)
    state = tracker.apply(tracker.start(), *binary(rng, len(group)), group)
    assert [cohort.sessions for cohort in state.cohorts] == [len(group), *stored]


def test_each_group_has_its_own_calibration(rng, tracker):
    healthy, shifted = binary(rng, 600), binary(rng, 600, intercept=-1.5)
    pairs = map(np.concatenate, zip(healthy, shifted, strict=True))
    state = tracker.apply(tracker.start(), *pairs, np.repeat([0, 1], 600))
    intercepts = {name: group.revision.intercept for name, group in tracker.report(state).groups.items()}
    assert intercepts == pytest.approx({"A": 0, "B": -1.5}, abs=0.25)


def test_certain_and_wrong_outputs_after_a_faultless_reference_stay_finite(rng):
    labels = np.arange(60) % 2
    certain = np.eye(2)[labels]
    tracker = tracker_for("classification", certain, labels)
    assert not feed(tracker, certain, labels).raised
    state = tracker.apply(feed(tracker, certain, 1 - labels), np.tile(certain, (99, 1)), np.ones(5940, int))
    assert state.raised
    assert OutcomeState.model_validate_json(state.model_dump_json()) == state
    assert abs(tracker.report(state).revision.slope) < 1


def test_a_smaller_reference_or_one_of_few_subjects_widens_the_limits(rng):
    predictions, labels = binary(rng, 2000)
    large = tracker_for("classification", predictions, labels).baseline
    small = tracker_for("classification", predictions[:60], labels[:60]).baseline
    again = np.arange(2000) % 60
    repeated = tracker_for("classification", predictions[again], labels[again], subject=again).baseline
    assert large.limits[1] < 0.03 < 0.07 < repeated.limits[1] < small.limits[1]


def test_a_tighter_regret_budget_narrows_the_prior(rng):
    reference = binary(rng, 500)
    tight, loose = (tracker_for("classification", *reference, regret_budget=share) for share in (0.002, 0.05))
    assert np.trace(tight.baseline.prior_covariance) < np.trace(loose.baseline.prior_covariance) / 10
    revision = tight.report(feed(tight, *binary(rng, 1001))).revision
    assert revision.regret < revision.regret_bound < 0.002 * 0.6
