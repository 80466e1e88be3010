"""Judges verifiers by how well their own verdicts follow the certified model's error."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from nightround.stats.arrays import Floats
from nightround.stats.estimate import implied_loss
from nightround_models.training.blending import best_blend
from nightround_models.training.shift_simulation import Rehearsal

MOST_VERIFIERS = 3
WORTH_ANOTHER = 0.99  # a larger set must bring the miss down to this share


def verdict_misses(rehearsal: Rehearsal) -> Floats:
    """(verifiers, streams): by how much each overstates the change in error, in units of what matters."""
    task, residual = rehearsal.output.task, np.full(rehearsal.output.width, rehearsal.level(rehearsal.loss))
    verdicts = np.column_stack(
        [implied_loss(task, rehearsal.certified, each, residual) for each in rehearsal.verifiers]
    )
    return np.asarray(rehearsal.changes(verdicts - rehearsal.loss[:, np.newaxis]).T / rehearsal.scales())


def choose(rehearsals: Sequence[Rehearsal], costs: Floats) -> tuple[int, ...]:
    """The best set of candidates. `costs` has a row for each, in shares of every budget."""
    misses = [verdict_misses(rehearsal) for rehearsal in rehearsals]

    def score(members: tuple[int, ...]) -> tuple[bool, float]:
        own = [each[list(members)] for each in misses]
        miss = sum(float(np.abs(best_blend(each) @ each).mean()) for each in own)
        # One verifier alone has nothing to disagree with, which is a sign in itself.
        return len(members) == 1, miss / WORTH_ANOTHER ** len(members)

    sets = (each for size in range(MOST_VERIFIERS) for each in combinations(range(len(costs)), size + 1))
    return min((each for each in sets if costs[list(each)].sum(axis=0).max() <= 1), key=score)
