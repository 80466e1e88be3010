"""Faults of one column of a table or one sensor of a signal.

No fault in this package shares code with the trainer's augmentations, since these are what judges them.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from nightround.bundle.records import Inputs
from nightround.stats.arrays import Floats
from nightround_models.stressing.shift import Alter, DataShift, ShiftKind
from nightround_models.stressing.targets import Channel, ChannelChange

UNITS = ShiftKind("Wrong units", "An input arrives in another unit, or with its decimal point moved.")
OFFSET = ShiftKind("Offset", "A sensor reads too high or too low, in standard deviations (SD) of that input.")
GAIN = ShiftKind("Gain", "A sensor's calibration is off by a factor.")
STUCK = ShiftKind("Stuck input", "A sensor always gives the same value, or a field is left at its default.")
NOISE = ShiftKind("Noise", "Random error is added to each value, in standard deviations (SD) of that input.")
MISSING = ShiftKind("Missing input", "Values arrive empty (NaN).")
SATURATED = ShiftKind("Saturation", "A sensor cannot read above a ceiling.")
MIXED_UP = ShiftKind("Another patient's value", "A field is filled in from the wrong record.")
MISCODED = ShiftKind("Reversed coding", "A code means the opposite of what it meant, such as 1 for no.")
REVERSED = ShiftKind("Reversed polarity", "A sensor is wired or mounted the wrong way round.")
SWAPPED = ShiftKind("Swapped inputs", "Two columns or sensors have changed places.")


def _linear(gain: float, offset: float = 0) -> ChannelChange:
    return lambda values, *_: values * gain + offset


def _offset(deviations: float) -> ChannelChange:
    return lambda values, channel, _: values + deviations * channel.deviation


def _stuck(quantile: float) -> ChannelChange:
    return lambda _, channel, __: channel.quantile(quantile)


def _noise(deviations: float) -> ChannelChange:
    return lambda values, channel, rng: rng.normal(values, deviations * channel.deviation)


def _missing(share: float) -> ChannelChange:
    return lambda values, _, rng: np.where(rng.random(values.shape) < share, np.nan, values)


def _saturated(values: Floats, channel: Channel, _: np.random.Generator) -> Floats:
    return np.minimum(values, channel.quantile(0.5))


def _reversed_codes(values: Floats, channel: Channel, _: np.random.Generator) -> Floats:
    codes = np.unique(channel.values)
    return np.asarray(np.interp(values, codes, codes[::-1]))


OF_MEASUREMENTS: dict[ShiftKind, dict[str, ChannelChange]] = {
    UNITS: {"divided by 10": _linear(0.1), "as °F for °C": _linear(1.8, 32), "times 10": _linear(10)},
    OFFSET: {f"{by:+} SD": _offset(by) for by in (-3, -1, 1, 3)},
    GAIN: {f"times {by}": _linear(by) for by in (0.6, 0.85, 1.15, 1.6)},
    STUCK: {"at zero": lambda *_: 0.0, "at its median": _stuck(0.5), "at its highest": _stuck(1)},
    NOISE: {f"{by} SD": _noise(by) for by in (0.5, 1.5, 4)},
    SATURATED: {"at its median": _saturated},
}
OF_CODES: dict[ShiftKind, dict[str, ChannelChange]] = {
    STUCK: {"at its lowest": _stuck(0), "at its highest": _stuck(1)},
    MISCODED: {"reversed": _reversed_codes},
}
OF_COLUMNS: dict[ShiftKind, dict[str, ChannelChange]] = {
    MIXED_UP: {"every record": lambda values, _, rng: rng.permutation(values)}
}
OF_SENSORS: dict[ShiftKind, dict[str, ChannelChange]] = {REVERSED: {"inverted": _linear(-1)}}
OF_FLOATS: dict[ShiftKind, dict[str, ChannelChange]] = {
    MISSING: {"25% of values": _missing(0.25), "all values": _missing(1)}
}


def channel_faults(channels: Sequence[Channel]) -> Iterator[DataShift]:
    """The channels come most influential first."""
    for channel in channels:
        faults = {
            **(OF_CODES if channel.is_code else OF_MEASUREMENTS),
            **(OF_FLOATS if channel.arranged.holds_nan else {}),
            **(OF_COLUMNS if channel.arranged.is_table else OF_SENSORS),
        }
        for kind, strengths in faults.items():
            for label, change in strengths.items():
                yield DataShift(
                    kind, f"{channel.name}: {label}", channel.alter(change), culprit=channel.culprit
                )
    for one, other in combinations(channels[:3], 2):
        if one.arranged == other.arranged or (one.arranged.is_table and other.arranged.is_table):
            yield DataShift(SWAPPED, f"{one.name} with {other.name}", _swap(one, other))
    if len(measured := [channel for channel in channels if not channel.is_code]) > 1:
        for kind, label in ((OFFSET, "+1 SD"), (NOISE, "1.5 SD")):
            alters = [channel.alter(OF_MEASUREMENTS[kind][label]) for channel in measured]
            yield DataShift(kind, f"top {len(measured)} inputs: {label}", _in_turn(alters))


def _swap(one: Channel, other: Channel) -> Alter:
    def swap(x: Floats, _: np.random.Generator) -> Floats:
        x[[one.index, other.index]] = x[[other.index, one.index]]
        return x

    def across_inputs(inputs: Inputs, rng: np.random.Generator) -> Inputs:
        first, second = one.levels(inputs), other.levels(inputs)
        return _in_turn([one.alter(lambda *_: second), other.alter(lambda *_: first)])(inputs, rng)

    return one.arranged.alter(swap) if one.arranged == other.arranged else across_inputs


def _in_turn(alters: Sequence[Alter]) -> Alter:
    def altered(inputs: Inputs, rng: np.random.Generator) -> Inputs:
        for alter in alters:
            inputs = alter(inputs, rng)
        return inputs

    return altered
