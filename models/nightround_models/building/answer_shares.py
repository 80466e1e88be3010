"""Chooses the answers that `predictions` counts, and the range of each that other patients would explain."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from nightround.bundle.answer_shares import AnswerShares, answers_given, magnitudes
from nightround.metrics import calls_positives
from nightround.stats.alarms import design_effect
from nightround.stats.arrays import Array, Floats, Ints
from nightround.stats.sessions import session_means
from nightround.tasks import Task

PREVALENCE_FACTOR = 2  # clinics see from half to twice the reference's share of a class
RARE = 0.03  # a class called less often is also watched at the probability that this share exceeds
LEAST_BEYOND_A_QUARTILE = 0.2  # of the usual share; for a bell curve, a shift of one standard deviation
MOST_PARTS = 32
UNLUCKY_REFERENCES = 0.01  # a few dozen calls set a range for the device's whole life
CASE_MIX_FACTOR = 1.5  # in the odds of an answer; a weak model's calls follow its inputs, not the prevalence


class _Answer(NamedTuple):
    output: int
    part: int
    cut: float
    least: float
    most: float
    design_effect: float


def fit_answer_shares(
    tasks: list[Task], predictions: list[Floats], labels: list[Array], session: Ints, subject: Ints
) -> AnswerShares | None:
    """The lists follow the outputs. `session` is given per record, and `subject` per session."""
    answers = [
        answer
        for index, found in enumerate(zip(tasks, predictions, labels, strict=True))
        for answer in _answers(index, *found, session, subject)
    ]
    return AnswerShares(*map(np.array, zip(*answers, strict=True))) if answers else None


def _answers(
    output: int, task: Task, predictions: Floats, labels: Array, session: Ints, subject: Ints
) -> Iterator[_Answer]:
    truth = session_means(task.targets(labels), session) if calls_positives(task) else None
    for part, cut in _cuts(task, predictions):
        given = session_means(answers_given(task, predictions, np.array([part]), np.array([cut])), session)
        effect = float(design_effect(given, subject)[0])
        if truth is None:
            least, most = _range_of_a_value(given[:, 0], effect)
        else:
            # A class that is seldom told from another is called as often as that other one is present.
            classes = truth.T if task.exclusive else truth.T[[part]]
            least, most = _range_of_a_class(given[:, 0], classes, effect)
        if least > 0 or most < 1:
            yield _Answer(output, part, cut, least, most, effect)


def _cuts(task: Task, predictions: Floats) -> Iterator[tuple[int, float]]:
    values = magnitudes(task, predictions)
    if not calls_positives(task):
        for part in range(min(task.parts, MOST_PARTS)):
            yield from ((part, cut) for cut in np.unique(np.quantile(values[:, part], [0.25, 0.75])).tolist())
        return
    called = task.targets(task.decide(predictions)).mean(axis=0)
    is_binary = task.exclusive and task.width == 2
    for part in [int(called.argmin())] if is_binary else np.sort(np.argsort(-called)[:MOST_PARTS]).tolist():
        yield part, np.nan
        cut = float(np.quantile(values[:, part], 1 - RARE))
        if np.mean(values[:, part] > cut) > 1.2 * called[part]:
            yield part, cut


def _range_of_a_class(given: Floats, classes: Floats, effect: float) -> tuple[float, float]:
    """Reweights the reference to half and to twice the prevalence of each class in turn (label shift)."""
    low, high = _wilson(given, np.ones(len(given)), effect)
    ranges = [(_times_odds(low, 1 / CASE_MIX_FACTOR), _times_odds(high, CASE_MIX_FACTOR))]
    for present in classes:
        if not 0 < (usual := present.mean()) < 1:
            continue
        for factor in (1 / PREVALENCE_FACTOR, PREVALENCE_FACTOR):
            # Nor may the other classes together do more than halve or double.
            others = (1 - usual) / PREVALENCE_FACTOR, (1 - usual) * PREVALENCE_FACTOR
            prevalence = 1 - float(np.clip(1 - factor * usual, *others))
            weights = present * prevalence / usual + (1 - present) * (1 - prevalence) / (1 - usual)
            ranges.append(_wilson(given, weights, effect))
    return min(low for low, _ in ranges), max(high for _, high in ranges)


def _times_odds(share: float, factor: float) -> float:
    return factor * share / (factor * share + 1 - share)


def _range_of_a_value(given: Floats, effect: float) -> tuple[float, float]:
    low, high = _wilson(given, np.ones(len(given)), effect)
    return LEAST_BEYOND_A_QUARTILE * low, 1 - LEAST_BEYOND_A_QUARTILE * (1 - high)


def _wilson(given: Floats, weights: Floats, effect: float) -> tuple[float, float]:
    """Wilson's interval of a weighted share, with the sample size that its variance implies."""
    weights = weights / weights.sum()
    share = float(weights @ given)
    variance = float(weights**2 @ (given - share) ** 2)
    size = (min(share * (1 - share) / variance, len(given) * 4) if variance > 1e-15 else len(given)) / effect
    z = NormalDist().inv_cdf(1 - UNLUCKY_REFERENCES)
    centre, reach = (
        share + z**2 / (2 * size),
        z * np.sqrt(abs(share * (1 - share)) / size + (z / size) ** 2 / 4),
    )
    low, high = ((centre + sign * reach) / (1 + z**2 / size) for sign in (-1, 1))
    return round(low, 9), round(high, 9)
