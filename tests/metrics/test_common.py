"""Checks that every metric must pass. A new one gets them by being registered."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics as sklearn

from nightround.metrics import METRICS, Cases
from nightround.scoring.cases import observed_cases
from nightround.tasks import Classification, Multilabel, Regression, Segmentation

TASKS = Classification(width=2), Multilabel(width=3), Regression(), Segmentation(width=16, mask_shape=(16,))
COUNT = 4000
every_metric = pytest.mark.parametrize("metric", list(METRICS), ids=lambda metric: metric.name)


def draw(task, noise=1.0, seed=0):
    """Predictions and labels."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(-0.5, 1, (COUNT, 1 if task.exclusive else task.width))
    guess = truth + noise * rng.normal(size=truth.shape)
    if not task.probabilities:
        return guess, truth
    return task.decode(expit(2 * guess)), (truth[:, 0] > 0) * 1 if task.exclusive else truth > 0


def cases_of(metric, noise=1.0):
    """For each task that it suits."""
    tasks = list(filter(metric.suits, TASKS))
    assert tasks
    return [observed_cases(task, *draw(task, noise), task.parts - 1) for task in tasks]


def from_sums(metric, cases, fitted, weights):
    risk, at_risk, *fields = (weights @ term / weights.sum() for term in metric.terms(cases, fitted))
    named = dict(zip(metric.field_names, fields, strict=True))
    return metric.pooled(named, fitted) if named else risk / at_risk


def rows(cases, chosen):
    return Cases(*(values[chosen] for values in (cases.loss, cases.called, cases.positive, cases.score)))


@every_metric
def test_it_has_its_words(metric):
    assert metric.name.isidentifier()
    assert all(words and words.isascii() for words in (metric.label, metric.shortfall_label, metric.harm))


@every_metric
def test_a_perfect_model_has_no_shortfall_and_a_worse_one_has_more(metric):
    by_noise = [
        [metric.shortfall(each, np.ones(COUNT)) for each in cases_of(metric, noise)] for noise in (0, 0.5, 2)
    ]
    assert by_noise[0] == pytest.approx([0] * len(by_noise[0]))
    assert (np.diff(by_noise, axis=0) > 0).all()
    assert (metric.value(0.1) > metric.value(0.2)) == metric.higher_is_better
    assert metric.value(metric.value(0.1)) == pytest.approx(0.1)


@every_metric
def test_a_records_terms_depend_on_no_other_record_and_are_bounded(metric):
    for cases in cases_of(metric):
        fitted = metric.fit(cases, np.ones(COUNT))
        terms, some = np.array(metric.terms(cases, fitted)), slice(None, None, -7)
        assert len(terms) == 2 + len(metric.field_names)
        assert np.array(metric.terms(rows(cases, some), fitted)) == pytest.approx(terms[:, some])
        assert np.isfinite(terms).all()
        assert 0 <= terms[1].min() <= terms[1].max() <= 1 + 1e-9
        assert (terms[1] == 1).all() == metric.counts_everyone


@every_metric
def test_its_sums_give_its_value_also_after_a_fault(metric):
    weights = np.random.default_rng(1).uniform(0.2, 1, COUNT)
    for reference, faulty in zip(cases_of(metric), cases_of(metric, noise=3), strict=True):
        fitted = metric.fit(reference, weights)
        for cases in (reference, faulty):
            expected = pytest.approx(
                metric.shortfall(cases, weights), abs=1e-9 if metric.ratio_is_exact else 0.02
            )
            assert from_sums(metric, cases, fitted, weights) == expected


@every_metric
def test_a_stream_of_one_constant_answer_is_no_crash(metric):
    for cases in cases_of(metric):
        fitted, ones = metric.fit(cases, np.ones(COUNT)), np.ones(11)
        for constant in (0 * ones, ones):
            assert not from_sums(metric, Cases(0 * ones, *[constant] * 3), fitted, ones) > 0.5


@pytest.mark.parametrize(
    ("name", "oracle"),
    {
        "error": lambda y, p, w: 1 - sklearn.accuracy_score(y, p > 0.5, sample_weight=w),
        "sensitivity": lambda y, p, w: sklearn.recall_score(y, p > 0.5, sample_weight=w),
        "specificity": lambda y, p, w: sklearn.recall_score(y, p > 0.5, sample_weight=w, pos_label=0),
        "ppv": lambda y, p, w: sklearn.precision_score(y, p > 0.5, sample_weight=w),
        "npv": lambda y, p, w: sklearn.precision_score(y, p > 0.5, sample_weight=w, pos_label=0),
        "auroc": lambda y, p, w: sklearn.roc_auc_score(y, p, sample_weight=w),
    }.items(),
)
def test_it_agrees_with_scikit_learn_with_ties_and_weights(name, oracle):
    metric, task, weights = METRICS[name], TASKS[0], np.random.default_rng(1).uniform(0.2, 1, COUNT)
    predictions, labels = draw(task)
    predictions = predictions.round(1)
    shortfall = metric.shortfall(observed_cases(task, predictions, labels, 1), weights)
    assert metric.value(shortfall) == pytest.approx(oracle(labels, predictions[:, 1], weights))


def test_dice_is_the_mean_f1_of_the_masks():
    metric, (predictions, masks) = METRICS["dice"], draw(TASKS[3])
    shortfall = metric.shortfall(observed_cases(TASKS[3], predictions, masks, 0), np.ones(COUNT))
    expected = sklearn.f1_score(masks, predictions > 0.5, average="samples", zero_division=1)
    assert metric.value(shortfall) == pytest.approx(expected)


def test_naming_a_metric_loads_no_numpy():
    script = "import sys, nightround.metrics; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
