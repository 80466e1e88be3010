"""The alarm on the distribution of a model's answers."""

import numpy as np
import pytest

from benchmarks import rare_class
from nightround.bundle.answer_shares import AnswerShares
from nightround.tasks import Classification, Regression, Segmentation
from nightround_models import replay
from nightround_models.building.answer_shares import fit_answer_shares
from nightround_models.building.power import lost_class_delay
from tests.metrics.test_estimates import closed, ward
from tests.support import bundles


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return bundles.build(tmp_path_factory.mktemp("ward"))


@pytest.mark.parametrize("fault", rare_class.FAULTS.values(), ids=rare_class.FAULTS)
def test_the_loss_of_a_class_that_2_percent_have_is_found_within_1500_sessions(bundle, fault):
    assert np.median(rare_class.delays(bundle, fault, 21)) <= 1500


@pytest.mark.parametrize("prevalence", [0.01, 0.04])
def test_the_budget_holds_at_half_and_at_twice_the_prevalence(bundle, prevalence):
    assert rare_class.budget_holds(bundle, prevalence, 20, budgets=5) >= 0.9


def test_it_does_not_hold_at_ten_times_the_prevalence(bundle):
    assert rare_class.budget_holds(bundle, 0.2, 5, budgets=1) == 0


def test_every_recipe_has_it_and_build_promises_the_delay_that_replay_measures(tmp_path):
    built = closed(tmp_path, ward(1000, 1), tolerance=0.3)
    assert not replay(built, ward(3000, 2)).alarms
    lost = replay(built, ward(300, 2, lambda score, rng: np.minimum(score, -0.1)))
    assert lost_class_delay(built.bundle, 0) == ("1", lost.alarms["predictions"])
    assert f"within about {lost.alarms['predictions']} sessions" in built.as_text()


def outside(shares: AnswerShares, task, predictions):
    given = shares.given([task], [predictions]).mean(axis=0)
    return bool(((given < shares.least) | (given > shares.most)).any())


def fitted(task, predictions, labels):
    each = np.arange(len(labels))
    return fit_answer_shares([task], [predictions], [labels], each, each)


def test_values_may_shift_by_half_a_deviation_but_not_collapse():
    task, values = Regression(), np.random.default_rng(0).normal(size=(2000, 1))
    shares = fitted(task, values, values)
    assert [outside(shares, task, each) for each in (values + 0.5, values - 2, values / 10)] == [
        False,
        True,
        True,
    ]


def test_a_structure_that_is_no_longer_outlined_is_outside_the_range():
    task = Segmentation(width=128, mask_shape=(64,))
    masks = (np.arange(64) < np.random.default_rng(0).integers(0, 60, (500, 2, 1))).reshape(500, -1)
    shares, one_lost = fitted(task, masks * 1.0, masks), masks * (np.arange(128) < 64)
    assert [outside(shares, task, each * 1.0) for each in (masks, one_lost)] == [False, True]


def test_of_many_classes_one_may_double_but_none_may_vanish():
    task, labels = Classification(width=4), np.random.default_rng(0).choice(4, 3000, p=[0.6, 0.25, 0.1, 0.05])
    shares = fitted(task, np.eye(4)[labels], labels)
    doubled, vanished = np.r_[labels, labels[labels == 3]], labels[labels != 3]
    assert [outside(shares, task, np.eye(4)[each]) for each in (doubled, vanished)] == [False, True]
