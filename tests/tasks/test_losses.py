import numpy as np
import pytest
from sklearn import metrics

from nightround.tasks import Classification, LabelError, Multilabel, Regression, Segmentation
from nightround.tasks.names import match_names

RNG = np.random.default_rng(0)
SCORES, OTHERS = RNG.random((2, 50, 3))


def test_losses_agree_with_scikit_learn():
    classes, marks = OTHERS.argmax(axis=1), OTHERS > 0.5
    assert Classification(width=3).loss(SCORES, classes).mean() == pytest.approx(
        metrics.zero_one_loss(classes, SCORES.argmax(axis=1))
    )
    assert Multilabel(width=3, threshold=(0.2, 0.5, 0.9)).loss(SCORES, marks).mean() == pytest.approx(
        metrics.hamming_loss(marks, np.greater(SCORES, [0.2, 0.5, 0.9]))
    )
    assert Regression(width=3).loss(SCORES, OTHERS).mean() == pytest.approx(
        metrics.mean_absolute_error(OTHERS, SCORES)
    )


@pytest.mark.parametrize("shape", [(6, 7), (3, 4, 5)])
def test_dice_is_the_f1_score_of_each_structure_by_the_likeliest_class(shape):
    rng, pixels = np.random.default_rng(1), np.prod(shape)
    task = Segmentation(width=2 * pixels, mask_shape=shape, background=True)
    logits, truth = rng.normal(size=(5, 3, *shape)), rng.integers(3, size=(5, *shape))
    losses = task.part_losses(task.decode(logits.reshape(5, -1), "softmax"), task.parse_labels(truth))
    expected = [
        metrics.f1_score(true.ravel(), scores.argmax(axis=0).ravel(), labels=[1, 2], average=None)
        for true, scores in zip(truth, logits, strict=True)
    ]
    np.testing.assert_allclose(1 - losses, expected)


def test_two_empty_masks_agree_even_under_a_faint_haze():
    task = Segmentation(width=10_000, mask_shape=(100, 100))
    haze, empty, dot = np.full((1, 10_000), 0.01), np.zeros((1, 10_000)), np.eye(1, 10_000)
    assert task.loss(haze, empty) == task.implied_loss(haze, haze, empty) == task.distance(haze, empty) == 0
    assert task.loss(haze, dot) == task.loss(dot, empty) == 1


def test_masks_that_are_turned_are_refused():
    with pytest.raises(LabelError):
        Segmentation(width=12, mask_shape=(3, 4)).parse_labels(np.zeros((2, 4, 3)))


@pytest.mark.parametrize(
    ("given", "known"),
    [
        ("1.0", "1"),
        ("1", "1.0"),
        ("1.000e+00", "1"),
        ("aggrave\u0301", "Aggravé"),
        ("ward\u00a0a ", "Ward A"),
    ],
)
def test_a_name_is_matched_however_it_was_saved(given, known):
    assert match_names([given, "1,000", "1.5"], ("other", known, "third")) == {given: 1}
