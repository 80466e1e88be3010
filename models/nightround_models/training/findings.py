"""Tells the engineer, in plain sentences, how well a bundle's verifiers serve."""

from collections.abc import Sequence

import numpy as np

from nightround.stats.arrays import Array, Floats
from nightround.stats.estimate import ErrorModel, implied_loss
from nightround_models.training.heads import as_prediction
from nightround_models.training.shift_simulation import Rehearsal

FEWEST_HARMFUL = 5  # streams, below which a share of them means little
LEAST_SKILL = 0.05  # of the labels' variance explained, below which no model can be called weaker
TIMID = 2.0  # how many times too little an undertrained model's answers vary
DAMPED = 0.6  # the share of a change in case mix below which the estimate is said to lag it
BLIND = 0.2  # the share of the harm below which a verifier is said to miss it


def describe(
    rehearsal: Rehearsal, model: ErrorModel, labels: Array, names: Sequence[str], *, name_output: bool
) -> list[str]:
    output = rehearsal.output
    targets = as_prediction(output, labels)
    findings = [
        f"Verifier {name} {complaint}"
        for name, answers in zip(names, rehearsal.verifiers, strict=True)
        if (complaint := _ignorance(rehearsal, answers, targets) or _blindness(rehearsal, model, answers))
    ]
    findings += [_performance(rehearsal, model), *_damping(rehearsal, model), *_level(rehearsal, model)]
    return [f"{output.name}: {finding}" if name_output else finding for finding in findings]


def _ignorance(rehearsal: Rehearsal, answers: Floats, targets: Floats) -> str | None:
    wanted = targets - rehearsal.level(targets)

    def product(one: Floats, other: Floats) -> float:
        return float(rehearsal.level(one * other).sum()) + 1e-30

    def skill(predictions: Floats) -> float:
        error = predictions[rehearsal.sound] - targets
        return 1 - product(error, error) / product(wanted, wanted)

    own, certified = skill(answers), skill(rehearsal.certified)
    if certified < LEAST_SKILL:
        return None
    varied = answers[rehearsal.sound] - rehearsal.level(answers)
    slope = product(varied, wanted) / product(varied, varied)
    if slope > TIMID and slope * product(varied, wanted) / product(wanted, wanted) > certified / 2:
        return (
            f"looks undertrained: its answers point the right way, but vary {slope:.1f} times too little. "
            "Train it for longer."
        )
    if own < certified / 3:
        return (
            f"is too weak to help: it explains {max(own, 0):.0%} of the variance of the reference's labels, "
            f"where the certified model explains {certified:.0%}. Replace it, or train it on more data."
        )
    return None


def _blindness(rehearsal: Rehearsal, model: ErrorModel, answers: Floats) -> str | None:
    """A blind verifier has its use beside one that sees, since their discord is a sign."""
    rise = rehearsal.changes(rehearsal.loss)
    harmful = rise >= rehearsal.output.tolerance
    if harmful.sum() < FEWEST_HARMFUL or _noticed(rehearsal, model)[harmful].mean() >= 0.75:
        return None
    verdict = implied_loss(rehearsal.output.task, rehearsal.certified, answers, model.features.residual)
    if np.median(rehearsal.changes(verdict)[harmful] / rise[harmful]) >= BLIND:
        return None
    return (
        "goes wrong along with the certified model when a sensor fails. "
        "Train it on corrupted copies of the data, or give the recipe `train`."
    )


def _performance(rehearsal: Rehearsal, model: ErrorModel) -> str:
    tolerance, faults = rehearsal.output.tolerance, len(rehearsal.origin)
    rise = rehearsal.changes(rehearsal.loss)[:faults]
    harmful = rise >= tolerance
    opening = f"Of {faults} simulated sensor faults, {harmful.sum()} raised the error by a tolerance or more."
    if harmful.sum() < FEWEST_HARMFUL:
        return opening
    miss = np.abs(_estimated_rise(rehearsal, model)[:faults] - rise)[harmful]
    return (
        f"{opening} The estimate rose by over half a tolerance in "
        f"{_noticed(rehearsal, model)[:faults][harmful].mean():.0%} of those, and its median miss was "
        f"{np.median(miss) / tolerance:.1f} tolerances."
    )


def _damping(rehearsal: Rehearsal, model: ErrorModel) -> list[str]:
    consensus = np.tensordot(model.features.blend, rehearsal.verifiers, 1)
    verdict = implied_loss(rehearsal.output.task, rehearsal.certified, consensus, model.features.residual)
    mixes = slice(len(rehearsal.origin), None)
    seen, shown = rehearsal.changes(verdict)[mixes], _estimated_rise(rehearsal, model)[mixes]
    if seen.max() < rehearsal.output.tolerance / 2 or seen @ shown >= DAMPED * seen @ seen:
        return []
    return [
        f"The estimate follows only {max(seen @ shown / (seen @ seen), 0):.0%} of a change in case mix. "
        "It is damped so that the alarm can still see sensor faults with a reference this small. "
        "More subjects would lift that."
    ]


def _level(rehearsal: Rehearsal, model: ErrorModel) -> list[str]:
    gap = (model.level - float(rehearsal.level(rehearsal.observed))) / rehearsal.output.tolerance
    if abs(gap) < 0.2:
        return []
    luck, side = ("lucky", "above") if gap > 0 else ("unlucky", "below")
    return [
        f"The training data suggest that the reference was {luck}, so the estimate starts "
        f"{abs(gap):.1f} tolerances {side} its measured error. "
        "`harm` counts the rise from there. A larger reference would narrow the gap."
    ]


def _estimated_rise(rehearsal: Rehearsal, model: ErrorModel) -> Floats:
    return rehearsal.changes(
        model.expected_loss(
            rehearsal.output.task, rehearsal.certified, rehearsal.verifiers, rehearsal.novelty
        )
    )


def _noticed(rehearsal: Rehearsal, model: ErrorModel) -> Array:
    return _estimated_rise(rehearsal, model) > rehearsal.output.tolerance / 2
