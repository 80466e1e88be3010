"""Makes verifiers that fail differently, and keeps the best set that the budget allows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.bundle.runtime import Model
from nightround.bundle.specs import OutputSpec
from nightround.errors import NightroundError
from nightround_models.dataset import Dataset
from nightround_models.training.candidates import Budget, Candidate
from nightround_models.training.layout import layouts_of, typical_length
from nightround_models.training.operations import OPERATIONS_PER_MILLISECOND, count_operations
from nightround_models.training.selection import choose
from nightround_models.training.shift_simulation import SecondOpinion, rehearse


@dataclass(frozen=True)
class Training:
    verifiers: list[Candidate]
    opinion: SecondOpinion
    operations: int
    """What a record costs in all of the verifiers."""


def train_verifiers(
    train: Dataset,
    reference: Dataset,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    certified: Model,
    *,
    budget: Budget,
    operations: int,
    seed: int = 0,
    progress: Callable[[str], None] = lambda _: None,
    extra: Sequence[Candidate] = (),
) -> Training:
    """`operations` are the certified model's. `extra` candidates, made elsewhere, compete with the rest."""
    from nightround_models.training.families import make_candidates  # scikit-learn is slow to import

    rng = np.random.default_rng(seed)
    # Sums split over threads round differently, and the bundle would depend on the number of cores.
    with threadpool_limits(1):
        candidates, opinion = make_candidates(train, reference, inputs, outputs, budget, rng, progress)
        candidates += extra
        length = typical_length(layouts_of(reference.inputs, inputs))
        counts = np.array([count_operations(each.model, length) for each in candidates])
        costs = np.column_stack(
            [counts / OPERATIONS_PER_MILLISECOND, [len(each.model) / 1e6 for each in candidates]]
        )
        shares = costs / [budget.milliseconds, budget.megabytes]
        if shares.max(axis=1).min() > 1:
            milliseconds, megabytes = costs[shares.max(axis=1).argmin()]
            raise NightroundError(
                f"No verifier fits the budget. The nearest takes {milliseconds:.2g} ms a record and "
                f"{megabytes:.2g} MB. Raise `milliseconds_per_record` or `megabytes` under [training]."
            )

        progress("Choosing the verifiers")
        rehearsals = rehearse(
            reference,
            inputs,
            outputs,
            [certified, *(each.load(inputs, outputs) for each in candidates)],
            novelty=lambda some: np.ones(records.count(some)),
            opinion=opinion,
            operations=operations + int(counts.sum()),
            rng=rng,
        )
        chosen = list(choose(rehearsals, shares))
    return Training([candidates[index] for index in chosen], opinion, int(counts[chosen].sum()))
