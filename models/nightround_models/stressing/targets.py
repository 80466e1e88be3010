"""Finds the columns, sensors or keypoints that the certified model leans on most."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from nightround.bundle import records
from nightround.bundle.channels import input_of_channel
from nightround.bundle.records import Inputs
from nightround.stats.arrays import Floats
from nightround_models.stressing.bench import Bench
from nightround_models.stressing.forms import Form, View
from nightround_models.stressing.shift import Alter

PROBED_RECORDS = 200
MOST_PROBED = 64  # channels of one input
MOST_CODES = 4  # a column with no more distinct values is a code, not a measurement


@dataclass(frozen=True, eq=False)
class Channel:
    view: View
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
        return self.view.form is Form.TABLE and len(np.unique(self.values)) <= MOST_CODES

    def quantile(self, share: float) -> float:
        return float(self.values[round(share * (len(self.values) - 1))])

    def alter(self, change: "ChannelChange") -> Alter:
        def changed(x: Floats, rng: np.random.Generator) -> Floats:
            x[self.index] = change(x[self.index], self, rng)
            return x

        return self.view.alter(changed)

    def levels(self, inputs: Inputs) -> Floats:
        """Per record."""
        return np.asarray(levels(self.view, inputs)[self.index])


ChannelChange = Callable[[Floats, Channel, np.random.Generator], Floats | float]


def levels(view: View, inputs: Inputs) -> Floats:
    """(channels, records): the mean of what is there."""
    parts = view.parts(inputs)
    if view.form is Form.TABLE:
        return next(parts)
    flat = (part.reshape(len(part), -1) for part in parts)
    return np.column_stack([np.nansum(x, axis=1) / np.isfinite(x).sum(axis=1).clip(1) for x in flat])


def by_influence(views: Sequence[View], bench: Bench) -> list[Channel]:
    """Those that vary, first the one whose loss moves the model's outputs most. Images have none."""
    rows = np.random.default_rng(0).permutation(len(bench.data))[:PROBED_RECORDS]
    sample = records.take(bench.data.inputs, rows)
    usual = bench.scorer.ensemble.certified(sample)
    outputs = bench.manifest.outputs

    def influence(channel: Channel) -> float:
        answers = bench.answers(channel.alter(_uninformative)(sample, np.random.default_rng(0)))
        if answers is None:
            return np.inf
        return max(
            float(out.task.distance(usual[out.name], answers[out.name]).mean()) / out.tolerance
            for out in outputs
        )

    channels = []
    for view in (view for view in views if view.form is not Form.IMAGE):
        parts = list(view.parts(bench.data.inputs if view.form is Form.TABLE else sample))
        likeliest = _most_correlated(levels(view, sample), usual[outputs[0].name][:, -1])
        channels += [_channel(view, index, parts, bench) for index in likeliest[:MOST_PROBED]]
    return sorted((each for each in channels if len(each.values) and each.deviation), key=influence)[::-1]


def _uninformative(values: Floats, channel: Channel, rng: np.random.Generator) -> Floats | float:
    return rng.permutation(values) if channel.view.form is Form.TABLE else channel.quantile(0.85)


def _most_correlated(levels: Floats, output: Floats) -> list[int]:
    about = np.nan_to_num(levels) - np.nan_to_num(levels).mean(axis=1, keepdims=True)
    strength = np.abs(about @ (output - output.mean())) / (about.std(axis=1) + 1e-30)
    return [int(index) for index in np.argsort(-strength, kind="stable")]


def _channel(view: View, index: int, parts: list[Floats], bench: Bench) -> Channel:
    manifest, count = bench.manifest, len(parts[0])
    own = np.flatnonzero(input_of_channel(manifest.inputs) == manifest.inputs.index(view.spec))
    culprit = manifest.channels[own[index]] if len(own) == count else None
    noun = {Form.TABLE: "column", Form.POSE: "keypoint"}.get(view.form, "sensor")
    name = f"{noun} {index}" if len(manifest.inputs) == 1 else f"{view.spec.name}[{index}]"
    # Of a keypoint's coordinates, the second is its height; a third may be a confidence.
    values = np.concatenate([x[index, :, 1] if view.form is Form.POSE else x[index] for x in parts])
    name = culprit if isinstance(culprit, str) else name
    return Channel(view, index, name, culprit, np.sort(values[np.isfinite(values)]))
