"""Checks that each model gives on this hardware the answers that it gave in the office.

The questions are patterns of two quartiles per channel, taken over many records, so they are nobody's.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nightround.bundle import archive
from nightround.bundle.ensemble import Ensemble
from nightround.bundle.inputs import InputSpec
from nightround.bundle.load import KNOWN_ANSWERS, Bundle
from nightround.bundle.records import Inputs
from nightround.stats.arrays import Array, Floats, Ints

QUESTIONS = 2
SAMPLED_VALUES = 1_000_000
AGREEING = 0.999  # of an answer's values: all, but for a mask, where rounding flips a pixel here and there
FEWEST_RECORDS = 100  # the quartiles of each row of one picture would be its outline


@dataclass(frozen=True)
class Pattern:
    shape: Ints
    low: Array
    high: Array

    @classmethod
    def typical_of(cls, column: Array, spec: InputSpec) -> "Pattern":
        sample = column[:: max(1, len(column) // max(FEWEST_RECORDS, SAMPLED_VALUES // column[0].size))]
        step = len(sample) * column[0].size // SAMPLED_VALUES | 1  # odd, to cross a picture's columns
        axis = spec.channel_axis if spec.shape else None
        by_channel = np.hstack([_rows_of_channels(record, axis)[:, ::step].copy() for record in sample])
        seen = [row[np.isfinite(row)] for row in by_channel]
        low, high = np.transpose(
            [np.quantile(row * 1, [0.25, 0.75], method="nearest") if len(row) else [0, 0] for row in seen]
        )
        along = [-1 if each == axis else 1 for each in range(len(spec.shape))]
        return cls(np.array(column[0].shape, int), low.reshape(along), high.reshape(along))

    def without_channels(self) -> "Pattern":
        """With the same two values in every channel."""
        low, high = (
            np.full_like(values, np.quantile(values * 1, 0.5, method="nearest"))
            for values in (self.low, self.high)
        )
        return Pattern(self.shape, low, high)

    def questions(self, dtype: str) -> Array:
        shape = (QUESTIONS, *self.shape)
        irregular = np.resize(np.arange(101) ** 2 % 101 < 50, math.prod(shape)).reshape(shape)
        return np.where(irregular, self.low.astype(dtype), self.high.astype(dtype))


@dataclass(frozen=True)
class KnownAnswers:
    patterns: list[Pattern]
    answers: list[Floats]
    """Per output: (the certified model and then each verifier, questions, width)."""

    @classmethod
    def record(cls, ensemble: Ensemble, sample: Inputs, specs: Sequence[InputSpec]) -> "KnownAnswers":
        patterns = [Pattern.typical_of(sample[spec.name], spec) for spec in specs]
        return cls(patterns, _answers(ensemble, patterns, specs))


def question(bundle: Bundle) -> dict[str, Array]:
    """Inputs that suit the bundle and belong to nobody, with a row per record: for test sessions."""
    known = archive.unpack(KnownAnswers, bundle.read(KNOWN_ANSWERS))
    return _questions(known.patterns, bundle.manifest.inputs)


def without_single_records(bundle: Bundle) -> KnownAnswers:
    """For format 1, which took the pattern of a large input from its first few records, or from one."""
    known, manifest = archive.unpack(KnownAnswers, bundle.read(KNOWN_ANSWERS)), bundle.manifest
    from_few = [math.prod(pattern.shape) * FEWEST_RECORDS > SAMPLED_VALUES for pattern in known.patterns]
    if not any(from_few):
        return known
    patterns = [
        pattern.without_channels() if few else pattern
        for pattern, few in zip(known.patterns, from_few, strict=True)
    ]
    return KnownAnswers(patterns, _answers(Ensemble(manifest, bundle.read), patterns, manifest.inputs))


def wrong_models(bundle: Bundle, ensemble: Ensemble | None = None) -> list[str]:
    """The files of the models whose answers have moved."""
    manifest = bundle.manifest
    known = archive.unpack(KnownAnswers, bundle.read(KNOWN_ANSWERS))
    now = _answers(ensemble or Ensemble(manifest, bundle.read), known.patterns, manifest.inputs)
    margins = bundle.statistics.scales.mismatch_margins
    same = [
        np.isclose(answer, expected, rtol=0, atol=margin, equal_nan=True).mean(axis=2).min(axis=1) > AGREEING
        for answer, expected, margin in zip(now, known.answers, margins, strict=True)
    ]
    return [
        model.file for model, right in zip(manifest.models, np.all(same, axis=0), strict=True) if not right
    ]


def _rows_of_channels(record: Array, axis: int | None) -> Array:
    if axis is None:
        return record.reshape(1, -1)
    return np.moveaxis(record, axis, 0).reshape(record.shape[axis], -1)


def _questions(patterns: list[Pattern], specs: Sequence[InputSpec]) -> dict[str, Array]:
    return {spec.name: pattern.questions(spec.dtype) for spec, pattern in zip(specs, patterns, strict=True)}


def _answers(ensemble: Ensemble, patterns: list[Pattern], specs: Sequence[InputSpec]) -> list[Floats]:
    return ensemble.ask_each(_questions(patterns, specs))
