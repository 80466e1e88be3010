"""Judges verifiers by how well the loss that each implies follows the certified model's."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from numpy.random import Generator

from nightround.bundle.records import Inputs
from nightround.stats.arrays import Floats
from nightround_models.training.calibration.blending import best_blend
from nightround_models.training.shifts.second_opinion import SecondOpinion
from nightround_models.training.shifts.simulation import Shifts, ShiftSimulation


def simulate_alone(
    simulation: ShiftSimulation, opinions: Mapping[str, SecondOpinion], rng: Generator, effort: float = 1
) -> list[Shifts]:
    """Measures the loss that each verifier implies by itself."""
    reference = simulation.reference
    residuals = [
        out.task.loss(reference.answers[out.name], reference.labels[out.name]).mean(keepdims=True)
        for out in simulation.outputs
    ]

    def measure(_: Inputs, answers: Sequence[Floats]) -> list[Floats]:
        return [
            np.column_stack([output.task.implied_loss(certified, each, residual) for each in verifiers])
            for output, (certified, *verifiers), residual in zip(
                simulation.outputs, answers, residuals, strict=True
            )
        ]

    return simulation.run(measure, opinions, rng, effort)


def misses(alone: Shifts, case_mix_weight: float) -> Floats:
    """(verifiers, streams): by how much each overstates the change in error, in units of what matters."""
    return np.asarray(
        alone.changes(alone.measured - alone.loss[:, np.newaxis]).T / alone.scales(case_mix_weight)
    )


def choose(
    simulation: ShiftSimulation, opinions: Mapping[str, SecondOpinion], costs: Floats, rng: Generator
) -> list[int]:
    """The best set of the simulation's verifiers. `costs` has a row for each, in shares of every budget."""
    settings = simulation.settings
    by_output = [misses(each, settings.case_mix_weight) for each in simulate_alone(simulation, opinions, rng)]

    def score(members: list[int]) -> tuple[bool, float]:
        miss = sum(float(np.abs(best_blend(each[members]) @ each[members]).mean()) for each in by_output)
        # One verifier alone has nothing to disagree with, and their spread is a feature.
        return len(members) == 1, miss / settings.worth_another ** len(members)

    sets = (
        list(each)
        for size in range(settings.most_verifiers)
        for each in combinations(range(len(costs)), size + 1)
    )
    return min((each for each in sets if costs[each].sum(axis=0).max() <= 1), key=score)
