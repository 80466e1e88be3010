"""A data file as SUDO sees it: features, each model's answers, and what is unlike the reference."""

from dataclasses import dataclass

import numpy as np

from nightround.bundle import records
from nightround.bundle.channels import channel_statistics
from nightround.bundle.outputs import well_formed
from nightround.errors import NightroundError
from nightround.scoring.scorer import Scorer
from nightround.stats.arrays import Array, Bools, Floats, Ints
from nightround_models.dataset import Dataset

RECORDS_AT_A_TIME = 8192


@dataclass(frozen=True)
class FieldRecords:
    """Every array has a row per record."""

    features: Floats
    answers: Floats
    """(records, models, width): the certified model's, then each verifier's."""
    outside: Bools
    session: Ints
    group: Array

    def __len__(self) -> int:
        return len(self.session)

    def __getitem__(self, rows: Array) -> "FieldRecords":
        return FieldRecords(**{name: values[rows] for name, values in vars(self).items()})


def examine(scorer: Scorer, data: Dataset, output: int) -> FieldRecords:
    """Leaves out the records to which some model gives no usable answer."""
    blocks = [
        _examine(scorer, records.take(data.inputs, slice(start, start + RECORDS_AT_A_TIME)), output)
        for start in range(0, len(data), RECORDS_AT_A_TIME)
    ]
    features, answers, outside = map(np.concatenate, zip(*blocks, strict=True))
    group = np.full(len(data), "") if data.group is None else data.group
    usable = well_formed(np.concatenate(answers), scorer.bundle.manifest.outputs[output])
    field = FieldRecords(features, answers, outside, data.session, group)
    field = field[np.flatnonzero(usable.reshape(len(data), -1).all(axis=1))]
    if not len(field):
        raise NightroundError("The models give no usable answer to any record. `nightround replay` says why.")
    return field


def _examine(scorer: Scorer, inputs: records.Inputs, output: int) -> tuple[Floats, Floats, Bools]:
    try:
        answers = scorer.ensemble.ask(inputs)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise NightroundError(
            f"A model fails on this file ({type(error).__name__}). `nightround replay` counts on how many "
            "sessions; take those out."
        ) from None
    channel_stats = channel_statistics(inputs, scorer.bundle.manifest.inputs)
    with np.errstate(all="ignore"):
        found = scorer.findings(inputs, answers, answers.certified, channel_stats)
    assert found.features is not None
    familiar = found.novelty <= scorer.bundle.statistics.scales.unfamiliar_above
    return found.features, np.stack([answers.certified[output], *answers.verifiers[output]], 1), ~familiar
