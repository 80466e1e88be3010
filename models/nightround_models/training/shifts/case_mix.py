"""Other clinics, as other weights on the reference's records."""

import numpy as np
from numpy.random import Generator

from nightround.stats.arrays import Array, Floats
from nightround.tasks import Task


def case_mixes(
    task: Task, weights: Floats, values: Floats, answers: Floats, residual: Floats, count: int, rng: Generator
) -> Floats:
    """(mixes, records). Most clinics differ in an input; some see more of one finding, or harder cases."""
    doubt = task.implied_loss(answers, answers, residual)[:, np.newaxis]
    findings = answers.reshape(len(answers), task.parts, -1).mean(axis=2)
    sources = [values] * 5 + [findings, doubt, doubt]
    return np.array([_tilt(weights, sources[mix % len(sources)], rng) for mix in range(count)])


def _tilt(weights: Floats, columns: Array, rng: Generator) -> Floats:
    """The weights of a clinic whose patients lie to one side of a random column."""
    column = columns[:, rng.integers(columns.shape[1])]
    known = np.isfinite(column)
    centred = np.where(known, column - column[known].sum() / max(known.sum(), 1), 0)
    slope = rng.choice([-1, 1]) * rng.uniform(0.2, 1.5) / (centred.std() + 1e-12)
    tilted = weights * (1 + 1e-6 + np.tanh(slope * centred))
    return np.asarray(tilted / tilted.sum())
