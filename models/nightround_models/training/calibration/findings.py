"""Tells the engineer, in plain sentences, how well a bundle's verifiers serve."""

from collections.abc import Iterator, Sequence

import numpy as np

from nightround.stats.arrays import Bools, Floats
from nightround_models.dataset import Dataset
from nightround_models.training.shifts.simulation import Shifts

FEWEST_HARMFUL = 5  # streams, below which a share of them means little
LEAST_SKILL = 0.05  # of the labels' variance explained, below which no model can be called weaker
TIMID = 2.0  # how many times too little an undertrained model's answers vary
DAMPED = 0.6  # the share of a change in case mix below which the estimate is said to lag it
BLIND = 0.2  # the share of the harm below which a verifier misses it; a blind one mostly does


def describe_verifiers(
    names: Sequence[str], sound: Floats, alone: Shifts, shifts: Shifts, expected: Floats, reference: Dataset
) -> Iterator[str]:
    """`sound` holds every model's predictions on the reference, and `alone` each verifier's implied loss."""
    output = shifts.output
    targets = output.task.targets(reference.labels[output.name])
    harmful, rise = _harmful(alone), alone.changes(alone.loss)
    # A blind verifier has its use beside one that sees, since their spread is a feature.
    sees_enough = (
        min(harmful.sum(), _harmful(shifts).sum()) < FEWEST_HARMFUL or _noticed(shifts, expected) >= 0.75
    )
    for name, answers, implied in zip(names, sound[1:], alone.measured.T, strict=True):
        if complaint := _ignorance(shifts.weights, sound[0], answers, targets):
            yield f"Verifier {name} {complaint}"
        elif not sees_enough and np.quantile(alone.changes(implied)[harmful] / rise[harmful], 2 / 3) < BLIND:
            yield (
                f"Verifier {name} goes wrong along with the certified model when a sensor fails. "
                "It needs more data, or training on corrupted copies, as `train` gives."
            )


def describe_estimate(shifts: Shifts, implied: Floats, expected: Floats, reference: Dataset) -> Iterator[str]:
    output, harmful = shifts.output, _harmful(shifts)
    faults = len(shifts.origin)
    opening = f"Of {faults} simulated sensor faults, {harmful.sum()} raised the error by a tolerance or more."
    if harmful.sum() < FEWEST_HARMFUL:
        yield opening
    else:
        miss = np.median(np.abs(shifts.changes(expected - shifts.loss))[harmful]) / output.tolerance
        yield (
            f"{opening} The estimate rose by over half a tolerance in {_noticed(shifts, expected):.0%} "
            f"of those, and its median miss was {miss:.1f} tolerances."
        )

    seen, shown = (shifts.changes(each)[len(shifts.origin) :] for each in (implied, expected))
    if seen.max() >= output.tolerance / 2 and seen @ shown < DAMPED * seen @ seen:
        yield (
            f"The estimate follows only {max(seen @ shown / (seen @ seen), 0):.0%} of a change in case mix. "
            "It is damped so that the alarm can still see sensor faults with a reference this small. "
            "More subjects would lift that."
        )

    observed = output.task.loss(reference.answers[output.name], reference.labels[output.name])
    gap = float(shifts.level(expected) - shifts.level(observed)) / output.tolerance
    if abs(gap) >= 0.2:
        luck, side = ("lucky", "above") if gap > 0 else ("unlucky", "below")
        yield (
            f"The training data suggest that the reference was {luck}, so the estimate starts "
            f"{abs(gap):.1f} tolerances {side} its measured error. "
            "`harm` counts the rise from there. A larger reference would narrow the gap."
        )


def _ignorance(weights: Floats, certified: Floats, answers: Floats, targets: Floats) -> str | None:
    wanted = targets - weights @ targets

    def product(one: Floats, other: Floats) -> float:
        return float(weights @ np.vecdot(one, other)) + 1e-30

    def skill(predictions: Floats) -> float:
        return 1 - product(predictions - targets, predictions - targets) / product(wanted, wanted)

    own, theirs = skill(answers), skill(certified)
    if theirs < LEAST_SKILL:
        return None
    varied = answers - weights @ answers
    slope = product(varied, wanted) / product(varied, varied)
    if slope > TIMID and slope * product(varied, wanted) / product(wanted, wanted) > theirs / 2:
        return (
            f"looks undertrained: its answers point the right way, but vary {slope:.1f} times too little. "
            "Train it for longer."
        )
    if own < theirs / 3:
        return (
            f"is too weak to help: it explains {max(own, 0):.0%} of the variance of the reference's labels, "
            f"where the certified model explains {theirs:.0%}. Replace it, or train it on more data."
        )
    return None


def _harmful(shifts: Shifts) -> Bools:
    """Per stream: whether it is a fault that raised the error by a tolerance."""
    harmful = shifts.changes(shifts.loss) >= shifts.output.tolerance
    harmful[len(shifts.origin) :] = False
    return harmful


def _noticed(shifts: Shifts, expected: Floats) -> float:
    return float((shifts.changes(expected)[_harmful(shifts)] > shifts.output.tolerance / 2).mean())
