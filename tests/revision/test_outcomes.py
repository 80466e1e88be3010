from copy import deepcopy

import numpy as np
import pytest
from scipy.special import expit, logit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, recall_score

from nightround.bundle.manifest import Manifest
from nightround.bundle.specs import ModelSpec, OutputSource, OutputSpec
from nightround.errors import NightroundError
from nightround.outcomes.pairs import OutcomePairs, read_pairs
from nightround.outcomes.repeats import Repeats
from nightround.outcomes.state import OutcomeState
from nightround.outcomes.tracker import OutcomeTracker
from nightround_models.building.metrics import observed_metrics
from nightround_models.building.outcome_baseline import fit_outcome_baseline
from nightround_models.dataset import Dataset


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


def masks(rng, count):
    """Two structures of 8 by 8 pixels."""
    truth = np.arange(64) < rng.integers(10, 60, (count, 2, 1))
    drawn = truth ^ (rng.random(truth.shape) < [[0.02], [0.1]])
    return drawn.reshape(count, -1).astype(np.float32), truth.reshape(count, -1)


def manifest_for(kind, predictions, labels, groups=0, source=None, **tolerances):
    output = OutputSpec(
        name="y",
        kind=kind,
        width=predictions.shape[1],
        mask_shape=(8, 8) if kind == "segmentation" else (),
        tolerance=0.05,
        tolerances={name: (value,) for name, value in tolerances.items()},
    )
    each = np.arange(len(labels))
    return Manifest.model_construct(
        outputs=(output,),
        certified=ModelSpec(file="", inputs={}, outputs={"y": OutputSource(tensor="", **source or {})}),
        metrics=observed_metrics(
            [output], {"y": predictions}, Dataset({"x": each}, each, each, {"y": labels})
        ),
        groups=tuple("ABC"[:groups]),
        pool=11,
        sessions_between_false_alarms=10_000,
    )


def baseline_for(manifest, predictions, labels, **options):
    each = np.arange(len(labels))
    groups = [each % 3 == index for index in range(len(manifest.groups))]
    usual = {"session": each, "subject": each, "groups": groups, "regret_budget": 0.1}
    return fit_outcome_baseline(
        manifest.outputs[0].task, predictions, labels, **usual | options, tolerance=0.05, pool=11
    )


def tracker_for(kind, predictions, labels, groups=0, tolerances=None, **options):
    manifest = manifest_for(kind, predictions, labels, groups, **tolerances or {})
    baseline = baseline_for(manifest, predictions, labels, **options)
    return OutcomeTracker(manifest, 0, baseline, np.random.default_rng(0))


def pairs(predictions, labels, group=None, session=None):
    each = np.arange(len(labels))
    return OutcomePairs(
        0, predictions, labels, each * 0 - 1 if group is None else group, each if session is None else session
    )


def feed(tracker, predictions, labels, state=None, size=11):
    state = state or tracker.start()
    for start in range(0, len(labels) - size + 1, size):
        state = tracker.apply(state, pairs(predictions[start : start + size], labels[start : start + size]))
    return state


def flat(state):
    tally = state.cohorts[0]
    return [tally.sessions, tally.error, tally.recalibration.certified_loss, *tally.recalibration.means[0]]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def tracker(rng):
    return tracker_for("classification", *binary(rng, 1500), groups=3)


@pytest.mark.parametrize(
    ("kind", "draw"),
    [
        ("classification", binary),
        ("classification", multiclass),
        ("multilabel", multilabel),
        ("regression", regression),
        ("segmentation", masks),
    ],
)
def test_every_task_is_quiet_when_healthy_and_alarms_when_outcomes_stop_matching(rng, kind, draw):
    tracker = tracker_for(kind, *draw(rng, 500))
    predictions, labels = draw(rng, 2200)
    loss = manifest_for(kind, predictions, labels).outputs[0].task.loss(predictions, labels)
    healthy = feed(tracker, predictions, labels)
    report = tracker.report(healthy, recent=False)
    assert not healthy.raised
    assert report.observed_error == pytest.approx(loss.mean(), rel=2e-3)
    assert (report.slope is not None) == (draw is binary)
    faulty = feed(tracker, predictions[:220], labels[-220:], healthy)
    assert 2200 < faulty.raised_at <= 2420
    assert tracker.report(faulty).observed_error > 1.4 * report.observed_error


def test_slope_and_intercept_agree_with_a_logistic_regression(rng, tracker):
    predictions, labels = binary(rng, 2200, intercept=-1, slope=0.6)
    revision = tracker.report(feed(tracker, predictions, labels))
    oracle = LogisticRegression(C=1e9).fit(logit(predictions[:, 1:]), labels)
    assert revision.intercept == pytest.approx(
        oracle.intercept_[0], abs=2 * revision.intercept_standard_error
    )
    assert revision.slope == pytest.approx(oracle.coef_[0, 0], abs=2 * revision.slope_standard_error)
    at_once = tracker.report(tracker.apply(tracker.start(), pairs(predictions, labels)))
    assert (at_once.intercept, at_once.slope) == pytest.approx(
        (*oracle.intercept_, *oracle.coef_[0]), abs=0.05
    )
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


def test_a_restart_after_every_batch_delays_the_alarm_but_does_not_lose_it(rng, tracker):
    state = tracker.start()
    for _ in range(30):
        state = feed(tracker, *binary(rng, 11, intercept=-2), state)
        state = OutcomeState.model_validate_json(state.model_dump_json())
    assert state.raised


def test_a_file_sorted_by_outcome_gives_the_same_as_a_shuffled_one(rng, tracker):
    predictions, labels = binary(rng, 3000)
    order = np.argsort(labels)
    twin = deepcopy(tracker)
    state = tracker.apply(tracker.start(), pairs(predictions[order], labels[order]))
    assert not state.raised
    assert flat(state) == pytest.approx(flat(twin.apply(twin.start(), pairs(predictions, labels))))


def test_fewer_sessions_than_a_pool_are_refused(rng, tracker):
    with pytest.raises(NightroundError, match="at least 11 sessions, and this one has 10"):
        tracker.apply(tracker.start(), pairs(*binary(rng, 40), session=np.arange(40) // 4))
    assert tracker.report(tracker.start()) is None


def test_a_session_counts_once_however_many_records_it_has(rng, tracker):
    predictions, labels = binary(rng, 20)
    session = np.repeat(np.arange(20), rng.integers(1, 5, 20))
    twin = deepcopy(tracker)
    repeated = tracker.apply(tracker.start(), pairs(predictions[session], labels[session], session=session))
    assert flat(repeated) == pytest.approx(flat(twin.apply(twin.start(), pairs(predictions, labels))))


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
    state = tracker.apply(tracker.start(), pairs(*binary(rng, len(group)), group))
    assert [cohort.sessions for cohort in state.cohorts] == [len(group), *stored]


def test_each_group_has_its_own_calibration(rng, tracker):
    healthy, shifted = binary(rng, 600), binary(rng, 600, intercept=-1.5)
    both = map(np.concatenate, zip(healthy, shifted, strict=True))
    state = tracker.apply(tracker.start(), pairs(*both, np.repeat([0, 1], 600)))
    intercepts = {name: group.intercept for name, group in tracker.report(state).groups.items()}
    assert intercepts == pytest.approx({"A": 0, "B": -1.5}, abs=0.25)


def test_certain_and_wrong_outputs_after_a_faultless_reference_stay_finite(rng):
    labels = np.arange(60) % 2
    certain = np.eye(2)[labels]
    tracker = tracker_for("classification", certain, labels)
    assert not feed(tracker, certain, labels).raised
    state = tracker.apply(
        feed(tracker, certain, 1 - labels), pairs(np.tile(certain, (99, 1)), np.ones(5940, int))
    )
    assert state.raised
    assert OutcomeState.model_validate_json(state.model_dump_json()).model_dump() == state.model_dump()
    assert abs(tracker.report(state).slope) < 1


def test_a_smaller_reference_or_one_of_few_subjects_widens_the_limits(rng):
    predictions, labels = binary(rng, 2000)
    manifest, again = manifest_for("classification", predictions, labels), np.arange(2000) % 60
    large = baseline_for(manifest, predictions, labels)
    small = baseline_for(manifest, predictions[:60], labels[:60])
    repeated = baseline_for(manifest, predictions[again], labels[again], subject=again)
    assert large.limits[1] < 0.03 < 0.07 < repeated.limits[1] < small.limits[1]


def test_a_tighter_regret_budget_narrows_the_prior(rng):
    reference = binary(rng, 500)
    manifest = manifest_for("classification", *reference)
    tight, loose = (baseline_for(manifest, *reference, regret_budget=share) for share in (0.002, 0.05))
    assert np.trace(tight.prior_covariance) < np.trace(loose.prior_covariance) / 10
    tracker = OutcomeTracker(manifest, 0, tight, rng)
    revision = tracker.report(feed(tracker, *binary(rng, 1001)))
    assert revision.regret < revision.regret_bound < 0.002 * 0.6


def observed(tracker, predictions, labels):
    report = tracker.report(feed(tracker, predictions, labels, size=55), recent=False)
    return [each.value for each in report.metrics]


@pytest.mark.parametrize(
    ("kind", "draw"), [("classification", binary), ("classification", multiclass), ("multilabel", multilabel)]
)
def test_observed_metrics_agree_with_scikit_learn_despite_the_noise(rng, kind, draw):
    tracker = tracker_for(kind, *draw(rng, 500), tolerances={"sensitivity": 0.1, "ppv": 0.1})
    predictions, labels = draw(rng, 5500)
    labels[::3] = labels[::-3]
    called, parts = (predictions > 0.5, None) if kind == "multilabel" else (predictions.argmax(axis=1), [1])
    expected = [
        score(labels, called, labels=parts, average=None) for score in (recall_score, precision_score)
    ]
    assert observed(tracker, predictions, labels) == pytest.approx(np.concatenate(expected), abs=0.04)


def test_each_structure_has_its_observed_dice(rng):
    tracker = tracker_for("segmentation", *masks(rng, 100), tolerances={"dice": 0.05})
    drawn, truth = masks(rng, 220)
    one, other = drawn.reshape(-1, 2, 64), truth.reshape(-1, 2, 64)
    dice = 2 * (one * other).sum(axis=2) / (one + other).sum(axis=2)
    assert observed(tracker, drawn, truth) == pytest.approx(dice.mean(axis=0), abs=0.002)


def test_a_model_that_is_always_right_is_shown_as_perfect(rng):
    tracker = tracker_for("classification", *binary(rng, 500), tolerances={"sensitivity": 0.1, "npv": 0.05})
    predictions, _ = binary(rng, 55)
    assert observed(tracker, predictions, predictions.argmax(axis=1)) == [1, 1]


def test_the_observed_error_of_a_regression_is_not_capped(rng):
    tracker = tracker_for("regression", *regression(rng, 500))
    predictions, labels = regression(rng, 44)
    assert tracker.report(feed(tracker, predictions + 78, labels)).observed_error == pytest.approx(
        78, abs=0.05
    )


@pytest.mark.parametrize(
    "certified", [[0.9, 0.1], 0.1, {"1": 0.9, "0": 0.1}, np.log([9.0, 1.0]).tolist()], ids=str
)
def test_outputs_are_read_in_the_models_own_order_of_columns(rng, certified):
    source = {"columns": (1, 0), "activation": "softmax"}
    manifest = manifest_for("classification", *binary(rng, 50), source=source)
    assert read_pairs(manifest, None, [certified], [1], None).predictions[0] == pytest.approx([0.1, 0.9])


class Sender:
    def __init__(self, tracker, stored):
        self.tracker, self.repeats = tracker, Repeats(11, stored.__contains__, stored.add)

    def counts(self, predictions, labels):
        batch = self.tracker.fingerprints(pairs(predictions, labels))
        if is_new := not self.repeats.is_repeat(batch):
            self.repeats.remember(batch)
        return is_new


def test_batches_of_a_model_of_0_and_1_are_told_apart_without_storing_their_order(rng, tracker):
    sender = Sender(tracker, stored := set())
    answers = rng.random((30, 11)) < 0.3
    batches = [(np.eye(2)[row * 1], (row ^ (rng.random(11) < 0.1)) * 1) for row in answers]
    assert all(sender.counts(*batch) for batch in batches)
    assert not any(sender.counts(*batch) for batch in batches)
    assert not stored


@pytest.mark.parametrize("added", [[0], [17], [39], [37, 38, 39], list(range(10))])
def test_a_batch_that_adds_a_few_cases_to_an_earlier_one_is_refused_even_after_a_restart(rng, tracker, added):
    predictions, labels = binary(rng, 40)
    stored = set()
    assert Sender(tracker, stored).counts(np.delete(predictions, added, 0), np.delete(labels, added))
    with pytest.raises(NightroundError, match="fewer than 11 new cases"):
        Sender(tracker, stored).counts(predictions, labels)


def test_a_stored_fingerprint_is_the_same_whoever_was_wrongly_classified(rng, tracker):
    predictions, _ = binary(rng, 11)
    stored = set()
    for wrong in np.eye(11, dtype=int):
        Sender(tracker, stored).counts(predictions, predictions.argmax(axis=1) ^ wrong)
    assert len(stored) == 1
