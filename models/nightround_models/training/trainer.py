"""Makes verifiers that fail differently, and keeps the best set that the budget allows.

PyTorch takes seconds to import, so it is imported only once there is something to train.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import OutputSpec
from nightround.errors import NightroundError
from nightround_models.dataset import Dataset
from nightround_models.training.calibration.selection import choose
from nightround_models.training.candidates import Candidate, Predictor, is_table
from nightround_models.training.operations import OPERATIONS_PER_MILLISECOND, count_operations
from nightround_models.training.settings import TrainerSettings
from nightround_models.training.shifts.second_opinion import SecondOpinion
from nightround_models.training.shifts.sensors import sensors_of
from nightround_models.training.shifts.simulation import ShiftSimulation

STAND_IN_VALUES = 100_000_000  # of each data set


@dataclass(frozen=True)
class Training:
    verifiers: list[Candidate]
    opinions: Mapping[str, SecondOpinion]
    """By output name."""
    operations: int
    """What a record costs in all of the verifiers."""


def train_verifiers(
    train: Dataset,
    reference: Dataset,
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    certified: Predictor,
    *,
    operations: int,
    settings: TrainerSettings,
    extra: Sequence[Candidate] = (),
) -> Training:
    """`operations` are the certified model's. `extra` candidates, made elsewhere, compete with the rest."""
    if (subjects := len(np.unique(train.subject))) < settings.folds:
        raise NightroundError(
            f"The training data has {subjects} subjects, too few to train verifiers on. "
            "Add more, or give the recipe your own `verifiers` in place of `train`."
        )
    from nightround_models.training.networks.convolutional_verifiers import train_convolutional_verifiers
    from nightround_models.training.networks.optimiser import seeded
    from nightround_models.training.networks.table_verifiers import train_table_verifiers

    rng = np.random.default_rng(settings.seed)
    with threadpool_limits(1), seeded(settings.seed):
        candidates: list[Candidate] = []
        opinions: dict[str, SecondOpinion] = {}
        if is_table(inputs, outputs) or _summaries_may_serve(inputs, outputs):
            candidates, opinions = train_table_verifiers(
                train, reference, inputs, outputs, certified, settings, rng
            )
        if not is_table(inputs, outputs):
            candidates += train_convolutional_verifiers(train, inputs, outputs, settings, rng)
        candidates += extra

        sensors = sensors_of(reference, inputs).values()
        length = max((max(each.extent) for each in sensors if None in each.form.shape), default=1)
        counts = np.array([count_operations(each.model, length) for each in candidates])
        costs = np.column_stack(
            [counts / OPERATIONS_PER_MILLISECOND, [len(each.model) / 1e6 for each in candidates]]
        )
        shares = costs / [settings.milliseconds or np.inf, settings.megabytes or np.inf]
        if shares.max(axis=1).min() > 1:
            milliseconds, megabytes = costs[shares.max(axis=1).argmin()]
            raise NightroundError(
                f"No verifier fits the budget. The nearest takes {milliseconds:.2g} ms a record and "
                f"{megabytes:.2g} MB. Raise `milliseconds_per_record` or `megabytes` under [training]."
            )

        chosen = list(range(len(candidates)))
        if len(candidates) > settings.networks or shares.sum(axis=0).max() > 1:
            models = [each.load(inputs, outputs) for each in candidates]
            total = operations + int(counts.sum())
            simulation = ShiftSimulation(reference, inputs, outputs, certified, models, total, settings)
            chosen = choose(simulation, opinions, shares, rng)
    return Training([candidates[index] for index in chosen], opinions, int(counts[chosen].sum()))


def train_stand_in(
    datasets: Sequence[Dataset],
    inputs: Sequence[InputSpec],
    outputs: Sequence[OutputSpec],
    settings: TrainerSettings,
) -> Candidate:
    """A model distilled from a closed model's recorded answers, on which faults can be simulated."""
    from nightround_models.training.networks.convolutional_verifiers import train_convolutional_stand_in
    from nightround_models.training.networks.optimiser import seeded
    from nightround_models.training.networks.table_verifiers import train_table_stand_in

    rng, values = (
        np.random.default_rng(settings.seed),
        sum(each[0].size for each in datasets[0].inputs.values()),
    )
    samples = [
        data[np.sort(rng.permutation(len(data))[: max(STAND_IN_VALUES // values, 64)])] for data in datasets
    ]
    numbers = np.arange(sum(map(len, samples)))
    joined = Dataset(
        {
            spec.name: records.stack([row for each in samples for row in each.inputs[spec.name]])
            for spec in inputs
        },
        numbers,
        numbers,
        answers={out.name: np.concatenate([each.answers[out.name] for each in samples]) for out in outputs},
    )
    with threadpool_limits(1), seeded(settings.seed):
        if is_table(inputs, outputs):
            return train_table_stand_in(joined, inputs, outputs, rng).export("stand-in")
        return train_convolutional_stand_in(joined, inputs, outputs, settings, rng).export("stand-in")


def _summaries_may_serve(inputs: Sequence[InputSpec], outputs: Sequence[OutputSpec]) -> bool:
    """Given many sensors and few subjects, a convolutional network learns to recognise the subjects."""
    has_pictures = any(spec.form.axes.space for spec in inputs) or any(out.task.spatial for out in outputs)
    return not has_pictures and sum(spec.form.planes for spec in inputs) > 1
