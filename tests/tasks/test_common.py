"""What holds of every task. A new one gets these tests by being registered."""

import numpy as np
import pytest

from nightround.tasks import TASKS, LabelError

RECORDS = 40


@pytest.fixture(params=list(TASKS), ids=lambda kind: kind.name)
def task(request):
    kind = request.param
    return kind(width=3 * 20, mask_shape=(4, 5)) if kind.spatial else kind(width=3, unit="m/s")


def predictions_of(task, seed):
    return task.decode(3 * np.random.default_rng(seed).normal(size=(RECORDS, task.width)), task.activation)


def labels_of(task, seed):
    predictions = predictions_of(task, seed)
    return task.decide(predictions) if task.probabilities else predictions


def test_decoded_scores_are_well_formed_and_decode_to_themselves(task):
    predictions = predictions_of(task, 0)
    assert task.well_formed(predictions).all()
    np.testing.assert_array_equal(task.decode(predictions), predictions)
    with pytest.raises(ValueError, match=str(task.width + 1)):
        task.decode(np.zeros((2, task.width + 1)))


@pytest.mark.parametrize("value", [np.nan, np.inf, -7.0])
def test_only_the_record_with_a_bad_value_is_ill_formed(task, value):
    predictions = predictions_of(task, 0)
    predictions[5, 1] = value
    expected = [] if np.isfinite(value) and not task.probabilities else [5]
    assert np.flatnonzero(~task.well_formed(predictions)).tolist() == expected


def test_the_truth_has_no_loss_and_a_guess_has_a_bounded_one(task):
    labels = labels_of(task, 1)
    assert not task.loss(task.targets(labels), labels).any()
    losses = task.loss(predictions_of(task, 0), labels)
    assert losses.shape == (RECORDS,)
    assert 0 <= losses.min() < losses.mean() < losses.max() <= task.max_loss


def test_a_sure_belief_implies_the_true_loss(task):
    predictions, labels = predictions_of(task, 0), labels_of(task, 1)
    implied = task.implied_loss(predictions, task.targets(labels), np.zeros(task.width))
    np.testing.assert_allclose(implied, task.loss(predictions, labels), atol=1e-6)


@pytest.mark.parametrize("gap", ["distance", "deviation", "disagree"])
def test_a_gap_is_symmetric_and_nothing_between_equals(task, gap):
    one, other, between = predictions_of(task, 0), predictions_of(task, 1), getattr(task, gap)
    assert not between(one, one).any()
    assert between(one, other).any()
    np.testing.assert_allclose(between(one, other), between(other, one))


def test_a_record_is_judged_alone_whatever_its_order_and_for_several_models_at_once(task):
    one, other, labels = predictions_of(task, 0), predictions_of(task, 1), labels_of(task, 2)
    rows = np.random.default_rng(0).permutation(RECORDS)[:7]
    np.testing.assert_allclose(task.loss(one[rows], labels[rows]), task.loss(one, labels)[rows])
    np.testing.assert_allclose(task.distance(one, np.stack([one, other]))[1], task.distance(one, other))


def test_labels_are_read_from_their_own_form_and_from_targets(task):
    labels = labels_of(task, 0)
    for given in (labels, task.targets(labels)):
        np.testing.assert_array_equal(task.parse_labels(given), labels)


def test_an_unreadable_label_is_found_but_not_quoted(task):
    given = labels_of(task, 0).astype(float)
    given[7] = 4321.5 if task.probabilities else np.nan
    with pytest.raises(LabelError) as raised:
        task.parse_labels(given)
    assert raised.value.row == 7
    assert "4321" not in str(raised.value)
    with pytest.raises(LabelError):
        task.parse_labels(np.zeros((2, task.width + 1)))


def test_an_error_is_written_as_a_share_or_in_its_unit(task):
    assert task.format_error(0.1234, 0.05) == ("12.3%" if task.probabilities else "0.123 m/s")
