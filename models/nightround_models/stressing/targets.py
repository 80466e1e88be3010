"""Finds the columns, sensors or keypoints that the certified model leans on most."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from nightround.bundle import records
from nightround.bundle.channels import input_of_channel
from nightround.bundle.records import Inputs
from nightround.stats.arrays import Floats
from nightround_models.stressing.arranged import ArrangedInput
from nightround_models.stressing.bench import Bench
from nightround_models.stressing.shift import Alter

PROBED_RECORDS = 200
MOST_PROBED = 64  # channels of one input
MOST_CODES = 4  # a column with no more distinct values is a code, not a measurement


@dataclass(frozen=True, eq=False)
class Channel:
    arranged: ArrangedInput
    index: int
    name: str
    culprit: str | int | None
    """What the monitor calls it, or None if the monitor splits this input otherwise."""
    values: Floats
    """A sorted sample, without gaps."""

    @property
    def deviation(self) -> float:
        return float(self.values.std())

    @property
    def is_code(self) -> bool:
        return self.arranged.is_table and len(np.unique(self.values)) <= MOST_CODES

    def quantile(self, share: float) -> float:
        return float(self.values[round(share * (len(self.values) - 1))])

    def alter(self, change: "ChannelChange") -> Alter:
        def changed(x: Floats, rng: np.random.Generator) -> Floats:
            x[self.index] = change(x[self.index], self, rng)
            return x

        return self.arranged.alter(changed)

    def levels(self, inputs: Inputs) -> Floats:
        """Per record."""
        return np.asarray(levels(self.arranged, inputs)[self.index])


ChannelChange = Callable[[Floats, Channel, np.random.Generator], Floats | float]


def levels(arranged: ArrangedInput, inputs: Inputs) -> Floats:
    """(channels, records): the mean of what is there."""
    parts = arranged.parts(inputs)
    if arranged.is_table:
        return next(parts)
    flat = (part.reshape(len(part), -1) for part in parts)
    return np.column_stack([np.nansum(x, axis=1) / np.isfinite(x).sum(axis=1).clip(1) for x in flat])


def by_influence(arranged_inputs: Sequence[ArrangedInput], bench: Bench) -> list[Channel]:
    """Those that vary, first the one whose loss moves the model's outputs most. Pictures have none."""
    rows = np.random.default_rng(0).permutation(len(bench.data))[:PROBED_RECORDS]
    sample = records.take(bench.data.inputs, rows)
    usual, outputs = bench.predict(sample), bench.manifest.outputs

    def influence(channel: Channel) -> float:
        answers = bench.predict(channel.alter(_uninformative)(sample, np.random.default_rng(0)))
        moved = [
            out.task.distance(usual[out.name], answers[out.name]).mean() / out.tolerance for out in outputs
        ]
        return float(np.nan_to_num(moved, nan=np.inf).max())  # a model that fails depends on it wholly

    channels = []
    for arranged in (arranged for arranged in arranged_inputs if not arranged.is_picture):
        parts = list(arranged.parts(bench.data.inputs if arranged.is_table else sample))
        likeliest = _most_correlated(levels(arranged, sample), usual[outputs[0].name][:, -1])
        channels += [_channel(arranged, index, parts, bench) for index in likeliest[:MOST_PROBED]]
    return sorted((each for each in channels if len(each.values) and each.deviation), key=influence)[::-1]


def _uninformative(values: Floats, channel: Channel, rng: np.random.Generator) -> Floats | float:
    return rng.permutation(values) if channel.arranged.is_table else channel.quantile(0.85)


def _most_correlated(levels: Floats, output: Floats) -> list[int]:
    about = np.nan_to_num(levels) - np.nan_to_num(levels).mean(axis=1, keepdims=True)
    strength = np.abs(about @ (output - output.mean())) / (about.std(axis=1) + 1e-30)
    return [int(index) for index in np.argsort(-strength, kind="stable")]


def _channel(arranged: ArrangedInput, index: int, parts: list[Floats], bench: Bench) -> Channel:
    manifest, count = bench.manifest, len(parts[0])
    own = np.flatnonzero(
        input_of_channel(manifest.inputs) == [spec.name for spec in manifest.inputs].index(arranged.spec.name)
    )
    culprit = manifest.channels[own[index]] if len(own) == count else None
    noun = arranged.spec.form.channel_noun
    name = f"{noun} {index}" if len(manifest.inputs) == 1 else f"{arranged.spec.name}[{index}]"
    # Of a keypoint's coordinates, the second is its height; a third may be a confidence.
    values = np.concatenate([x[index, :, 1] if arranged.is_points else x[index] for x in parts])
    name = culprit if isinstance(culprit, str) else name
    return Channel(arranged, index, name, culprit, np.sort(values[np.isfinite(values)]))
