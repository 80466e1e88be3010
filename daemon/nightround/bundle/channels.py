"""Splits inputs into channels, and measures the statistics that `nightround.stats.novelty` watches."""

from collections.abc import Sequence

import numpy as np

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.modalities.statistics import BASIC, LENGTH, Statistic, mean_present
from nightround.stats.arrays import Array, Floats, Ints
from nightround.stats.novelty import LEVEL, MISSING, SPREAD, Novelty
from nightround.vocabulary import Direction

DECIMALS = 4  # beyond them, a statistic that is constant in truth shows only the rounding of float32
BEYOND_VERIFIERS = frozenset({Direction.RETIMED, Direction.RESIZED})
"""Each record then looks like that of a faster or a smaller patient, and the verifiers err with the model."""


def channel_names(specs: Sequence[InputSpec]) -> list[str | int]:
    """The recipe's name for each channel, or else its index."""
    names: list[str | int] = []
    for spec in specs:
        for index in _band_starts(spec).tolist():
            if spec.channel_names:
                names.append(spec.channel_names[index])
            elif _channel_count(spec) == 1 and len(specs) > 1:
                names.append(spec.name)
            else:
                names.append(index if len(specs) == 1 else f"{spec.name}[{index}]")
    return names


def input_of_channel(specs: Sequence[InputSpec]) -> Ints:
    return np.repeat(np.arange(len(specs)), [len(_band_starts(spec)) for spec in specs])


def statistics_of(specs: Sequence[InputSpec]) -> list[Statistic]:
    """The rows of `channel_statistics`."""
    rows = {statistic.name: statistic for statistic in BASIC}
    for spec in specs:
        known = {statistic.name: statistic for statistic in (*spec.form.statistics, LENGTH)}
        rows |= {name: known[name] for name in spec.statistics}
    return list(rows.values())


def channel_statistics(inputs: Inputs, specs: Sequence[InputSpec]) -> Floats:
    """(records, statistics, channels), with NaN for what is not measured.

    Infinity gives an infinite missing share. A statistic of a whole input stands in its first channel.
    """
    rows = [statistic.name for statistic in statistics_of(specs)]
    ends = np.cumsum([len(_band_starts(spec)) for spec in specs])

    def measure(block: dict[str, Array]) -> Floats:
        found = np.full((records.count(block), len(rows), ends[-1]), np.nan)
        with np.errstate(all="ignore"):
            for spec, own in zip(specs, np.split(found, ends[:-1], axis=2), strict=True):
                _measure_basics(block[spec.name], spec, own)
                _measure_others(block[spec.name], spec, own, rows)
        return found

    return records.map_blocks(measure, inputs)


def find_suspect(shift: Floats, specs: Sequence[InputSpec], fitted: Novelty) -> tuple[int, Direction | None]:
    """The channel to name and how it moved, from the mean shift of the standardised channel statistics."""
    statistics, owner = statistics_of(specs), input_of_channel(specs)
    size = np.abs(shift)
    size[MISSING] = shift[MISSING]  # fewer gaps are no fault
    channel = int(size.max(axis=0).argmax())

    # What is measured of the whole input may be the plainer cause of what moved in this channel.
    own = owner == owner[channel]
    whole = fitted.measured[:, own].sum(axis=1) == 1
    whole[: len(BASIC)] = False
    channels = np.where(whole, own.argmax(), channel)
    weighted = size[range(len(statistics)), channels] * [each.precedence for each in statistics]
    row = int(weighted.argmax())
    channel = int(channels[row])
    if shift[row, channel] <= 0:
        return channel, None if row == MISSING else statistics[row].fell
    return channel, Direction.UNKNOWN_CODE if row == SPREAD and channel in fitted.coded else statistics[
        row
    ].rose


def suspect_name(channel: int, direction: Direction | None, specs: Sequence[InputSpec]) -> str | int:
    """The channel's, or the input's where the finding concerns all of it, as a pose's size does."""
    spec = specs[int(input_of_channel(specs)[channel])]
    basic = [way for each in BASIC for way in (each.rose, each.fell)]
    if direction and direction not in basic and "{input}" not in spec.form.findings.get(direction, "{input}"):
        return spec.name
    return channel_names(specs)[channel]


def describe_suspect(
    channel: int, direction: Direction | None, specs: Sequence[InputSpec]
) -> tuple[str, str]:
    """The finding and the remedy, for a technician. Neither ends in a full stop."""
    name, form = channel_names(specs)[channel], specs[int(input_of_channel(specs)[channel])].form
    subject = f'Input "{name}"' if isinstance(name, str) else f"Input {name} (counting from 0)"
    finding = form.findings.get(direction) if direction else None
    return (finding or "{input} is unlike what the model was validated on").format(input=subject), form.remedy


def _channel_count(spec: InputSpec) -> int:
    return 1 if spec.channel_axis is None or not spec.shape else spec.shape[spec.channel_axis] or 1


def _band_starts(spec: InputSpec) -> Ints:
    count = _channel_count(spec)
    return np.arange(0, count, -(-count // spec.most_channels))


def _measure_basics(block: Array, spec: InputSpec, found: Floats) -> None:
    channels, starts = _channel_count(spec), _band_starts(spec)
    if channels > 1 and spec.channel_axis:
        block = np.ascontiguousarray(np.moveaxis(block, spec.channel_axis + 1, 1))  # sums thrice as fast
    values = block.reshape(len(block), channels, -1)
    if values.shape[2] == 1 and len(starts) == channels and None not in spec.shape:
        found[:, LEVEL] = level = values[:, :, 0]
        found[:, MISSING] = (
            0 if np.isfinite(level).all() else np.where(np.isinf(level), np.inf, np.isnan(level))
        )
        return

    present = np.full(values.shape[:2], values.shape[2])
    if values.dtype.kind == "f" and (gaps := np.isnan(values)).any():
        values, present = np.where(gaps, 0, values), present - np.count_nonzero(gaps, axis=2)
    sums = (present, values.sum(axis=2, dtype=float), np.einsum("rcv,rcv->rc", values, values, dtype=float))
    count, total, squares = (np.add.reduceat(each, starts, axis=1) for each in sums)
    size = np.diff(starts, append=channels) * values.shape[2]
    found[:, LEVEL] = level = total / count
    found[:, SPREAD] = np.sqrt(np.maximum(squares / count - level**2, 0))
    found[:, MISSING] = np.where(np.isinf(squares), np.inf, 1 - count / size)


def _measure_others(block: Array, spec: InputSpec, found: Floats, rows: list[str]) -> None:
    if not spec.statistics:
        return
    form = spec.form
    measured = dict(form.measure(form.arrange(block)))
    if None in spec.shape:
        measured[LENGTH] = np.full(len(block), np.log(block.shape[spec.shape.index(None) + 1]))
    for statistic, values in measured.items():
        if statistic.name in spec.statistics:
            if values.shape[1:] not in ((), found.shape[2:]):  # its planes are not the bundle's channels
                values = mean_present(values, 1)
            columns = values.reshape(len(block), -1).astype(float)
            found[:, rows.index(statistic.name), : columns.shape[1]] = columns.round(DECIMALS)
