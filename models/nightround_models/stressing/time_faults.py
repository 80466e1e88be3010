"""Faults of the clock and the cable, for signals, poses and video. Time is the second axis."""

import numpy as np

from nightround.stats.arrays import Floats
from nightround_models.stressing.arranged import Change
from nightround_models.stressing.shift import ShiftKind

RATE = ShiftKind(
    "Sampling rate", "The recorder runs at another rate than the model expects.", moves_subject=True
)
FRAME_RATE = ShiftKind(
    "Frame rate", "The camera runs at another rate than the model expects.", moves_subject=True
)
DROPPED = ShiftKind("Dropped frames", "Frames are lost at random on their way from the camera.")
DROPOUTS = ShiftKind("Lost samples", "Samples are lost at random on their way from the sensors.")
WANDER = ShiftKind(
    "Baseline wander", "A slow swell is added to every sensor, in standard deviations (SD) of each."
)
HUM = ShiftKind(
    "Interference", "A fast, steady hum is added to every sensor, in standard deviations (SD) of each."
)


def signal_faults(deviations: Floats, stretches: bool) -> dict[ShiftKind, dict[str, Change]]:
    """`stretches` says whether a record may change its length."""

    def wave(size: float, cycles_a_sample: float | None) -> Change:
        def added(x: Floats, rng: np.random.Generator) -> Floats:
            turns = np.arange(x.shape[1]) * (cycles_a_sample or 0.7 / x.shape[1]) + rng.random()
            return x + size * np.outer(deviations, np.sin(2 * np.pi * turns))

        return added

    return {
        RATE: rates(stretches),
        DROPOUTS: losses(stretches),
        WANDER: {f"{size} SD": wave(size, None) for size in (0.5, 1.5, 4)},
        HUM: {f"{size} SD": wave(size, 0.2) for size in (0.2, 0.7, 2)},
    }


def frame_faults(stretches: bool) -> dict[ShiftKind, dict[str, Change]]:
    return {DROPPED: losses(stretches), FRAME_RATE: rates(stretches)}


def rates(stretches: bool) -> dict[str, Change]:
    def at(rate: float) -> Change:
        def resampled(x: Floats, _: np.random.Generator) -> Floats:
            length = x.shape[1]
            # A window of fixed length that outlasts the recording is filled by playing it backwards.
            times = np.arange(max(2, int((length - 1) * rate) + 1) if stretches else length) / rate
            last = max(length - 1, 1)
            times = np.minimum(last - np.abs(times % (2 * last) - last), length - 1)
            before, after = x[:, np.floor(times).astype(int)], x[:, np.ceil(times).astype(int)]
            return np.asarray(before + (after - before) * (times % 1).reshape(-1, *[1] * (x.ndim - 2)))

        return resampled

    return {f"times {rate}": at(rate) for rate in (0.5, 0.83, 0.95, 1.17, 2)}


def losses(stretches: bool) -> dict[str, Change]:
    def of(share: float) -> Change:
        def lost(x: Floats, rng: np.random.Generator) -> Floats:
            kept = rng.random(x.shape[1:2]) >= share
            kept[[0, -1]] = True
            # Where the length is fixed, the last sample that arrived stands in.
            return x[:, kept if stretches else np.maximum.accumulate(np.arange(len(kept)) * kept)]

        return lost

    return {f"{share:.0%} lost": of(share) for share in (0.03, 0.1, 0.25, 0.5)}
