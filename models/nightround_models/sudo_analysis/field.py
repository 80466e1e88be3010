"""A data file as SUDO sees it: features, each model's answers, and what is unlike the reference."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nightround.bundle.channels import channel_statistics
from nightround.errors import NightroundError
from nightround.scoring.scorer import Scorer
from nightround.stats.arrays import Array, Bools, Floats, Ints
from nightround_models import progress
from nightround_models.dataset import Dataset

RECORDS_AT_A_TIME = 8192


@dataclass(frozen=True)
class FieldRecords:
    """Every array has a row per record. Those to which some model gives no usable answer are left out."""

    features: Floats
    answers: Floats
    """(records, models, width): the certified model's, then each verifier's."""
    outside: Bools
    session: Ints
    group: Ints
    """An index into `group_names`, whose first entry is for none."""
    group_names: list[str]
    left_out: int


def examine(scorer: Scorer, chunks: Iterable[Dataset], output: int) -> FieldRecords:
    task = scorer.bundle.manifest.outputs[output].task
    # Buffers grow in place, where joining blocks would need the memory twice.
    buffers, groups = [bytearray() for _ in range(5)], {"": 0}
    sessions = left_out = 0
    for data in progress.track(chunks, "Scoring", unit="chunks"):
        group = np.zeros(len(data), np.intp)
        if data.group is not None:
            names, index = np.unique(data.group, return_inverse=True)
            group = np.array([groups.setdefault(str(name), len(groups)) for name in names])[index]
        for start in range(0, len(data), RECORDS_AT_A_TIME):
            rows = slice(start, start + RECORDS_AT_A_TIME)
            features, answers, outside = _examine(scorer, data[rows], output)
            usable = task.well_formed(answers).all(axis=1)
            left_out += int(np.count_nonzero(~usable))
            block = features.astype(np.float32), answers, outside, sessions + data.session[rows], group[rows]
            for buffer, values in zip(buffers, block, strict=True):
                buffer += values[usable].tobytes()
        sessions += data.sessions
    if not buffers[-1]:
        raise NightroundError("The models give no usable answer to any record. `nightround replay` says why.")
    columns: list[Array] = [
        np.frombuffer(buffer, like.dtype).reshape(-1, *like.shape[1:])
        for buffer, like in zip(buffers, block, strict=True)
    ]
    features, answers, outside, session, group = columns
    return FieldRecords(features, answers, outside, session, group, list(groups), left_out)


def _examine(scorer: Scorer, data: Dataset, output: int) -> tuple[Floats, Floats, Bools]:
    inputs, manifest = data.inputs, scorer.bundle.manifest
    reported = [data.answers[each.name] for each in manifest.outputs] if data.answers else None
    try:
        answers = scorer.ensemble.ask(inputs, reported)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise NightroundError(
            f"A model fails on this file ({type(error).__name__}). `nightround replay` counts on how many "
            "sessions; take those out."
        ) from None
    channel_stats = channel_statistics(inputs, manifest.inputs)
    with np.errstate(all="ignore"):
        found = scorer.findings(inputs, answers, answers.certified, channel_stats)
    assert found.features is not None
    familiar = found.novelty <= scorer.bundle.statistics.scales.unfamiliar_above
    return found.features, np.stack([answers.certified[output], *answers.verifiers[output]], 1), ~familiar
