"""Splits inputs into channels and measures the statistics that `nightround.stats.novelty` watches."""

from collections.abc import Sequence

import numpy as np

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.stats import novelty
from nightround.stats.arrays import Array, Floats, Ints
from nightround.vocabulary import Direction

MOST_CHANNELS = 256  # per input; more are watched in bands of neighbours, so that a pool stays small
DIRECTIONS = {
    (novelty.LEVEL, True): Direction.ABOVE,
    (novelty.LEVEL, False): Direction.BELOW,
    (novelty.SPREAD, True): Direction.MORE_VARIABLE,
    (novelty.SPREAD, False): Direction.FLATTER,
    (novelty.MISSING, True): Direction.MISSING,
}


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


def is_part_of_image(channel: int, specs: Sequence[InputSpec]) -> bool:
    return bool(specs[int(input_of_channel(specs)[channel])].form.axes.space)


def find_suspect(
    shift: Floats, specs: Sequence[InputSpec], fitted: novelty.Novelty
) -> tuple[int, Direction | None]:
    """The channel to name and how it moved, from the mean shift of the standardised channel statistics."""
    channel, statistic, rose = novelty.most_moved(shift)
    return channel, DIRECTIONS.get((statistic, rose))


def describe_suspect(
    channel: int, direction: Direction | None, specs: Sequence[InputSpec]
) -> tuple[str, str]:
    """The finding and the remedy, for a technician. Neither ends in a full stop."""
    name, form = channel_names(specs)[channel], specs[int(input_of_channel(specs)[channel])].form
    subject = f'Input "{name}"' if isinstance(name, str) else f"Input {name} (counting from 0)"
    finding = form.findings.get(direction) if direction else None
    return (finding or "{input} is unlike what the model was validated on").format(input=subject), form.remedy


def channel_statistics(inputs: Inputs, specs: Sequence[InputSpec]) -> Floats:
    """(records, 3, channels): level, spread and missing share. An infinite value gives an infinite share."""
    return records.map_blocks(
        lambda block: np.concatenate([_statistics(block[spec.name], spec) for spec in specs], axis=2), inputs
    )


def _channel_count(spec: InputSpec) -> int:
    return 1 if spec.channel_axis is None or not spec.shape else spec.shape[spec.channel_axis] or 1


def _band_starts(spec: InputSpec) -> Ints:
    count = _channel_count(spec)
    return np.arange(0, count, -(-count // MOST_CHANNELS))


def _statistics(block: Array, spec: InputSpec) -> Floats:
    channels, starts = _channel_count(spec), _band_starts(spec)
    if channels > 1 and spec.channel_axis:
        block = np.moveaxis(block, spec.channel_axis + 1, 1)
    values = block.reshape(len(block), channels, -1)
    if values.shape[2] == 1 and len(starts) == channels and None not in spec.shape:
        level = values[:, :, 0].astype(float)
        missing = np.where(np.isinf(level), np.inf, np.isnan(level))
        return np.stack([level, np.full_like(level, np.nan), missing], axis=1)

    gaps = np.isnan(values)
    if gaps.any():
        values = np.where(gaps, 0, values)
    size = np.diff(starts, append=channels) * values.shape[2]
    with np.errstate(all="ignore"):
        present, total, squares = (
            np.add.reduceat(per_channel, starts, axis=1)
            for per_channel in (
                values.shape[2] - np.count_nonzero(gaps, axis=2),
                values.sum(axis=2, dtype=float),
                np.einsum("rcv,rcv->rc", values, values, dtype=float),
            )
        )
        level = total / present
        spread = np.sqrt(np.maximum(squares / present - level**2, 0))
    return np.stack([level, spread, np.where(np.isinf(squares), np.inf, 1 - present / size)], axis=1)
