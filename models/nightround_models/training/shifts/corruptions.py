"""Ways in which a sensor can go wrong, each drawn with a random place and strength.

A corruption is drawn once and then applied to a whole stream of records, as a real fault would be.
It sees blocks as (records, channels, *extent); a table's columns are its channels.
Convolutional verifiers train on `networks.augmentation`, so this list judges them from outside.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter

from nightround.stats.arrays import Floats, Ints

Change: TypeAlias = Callable[[Floats], Floats]

MOST_AXES = 4  # of time and space


@dataclass(frozen=True)
class Channels:
    """The usual values of the channels that a corruption strikes, shaped to broadcast over a block."""

    centre: Floats
    spread: Floats
    low: Floats
    high: Floats
    has_time: bool = False

    def __getitem__(self, chosen: Ints) -> "Channels":
        return Channels(
            self.centre[chosen], self.spread[chosen], self.low[chosen], self.high[chosen], self.has_time
        )

    def draw(self, rng: Generator, sample: Callable[[tuple[int, ...]], Floats]) -> Floats:
        """A value per channel: half of the time one value for all, as when they share a cause."""
        values = sample(() if rng.random() < 0.5 else self.centre.shape)
        return np.broadcast_to(values, self.centre.shape).astype(np.float32)

    def strength(self, rng: Generator, low: float, high: float) -> float:
        """Log-uniform; lower for a signal or an image, where a channel holds far more than one number."""
        if self.centre.ndim > 1:
            low, high = low / 3, high / 2
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _signs(channels: Channels, rng: Generator) -> Floats:
    return channels.draw(rng, lambda shape: rng.choice([-1.0, 1.0], shape))


def _shift(channels: Channels, rng: Generator) -> Change:
    offset = channels.spread * _signs(channels, rng) * channels.strength(rng, 0.4, 6)
    return lambda block: block + offset


def _scale(channels: Channels, rng: Generator) -> Change:
    """About zero, as with a wrong unit or amplifier, or about the usual value, as with lost contrast."""
    factor = np.exp(_signs(channels, rng) * channels.strength(rng, 0.15, 2.3))
    pivot = channels.centre * (rng.random() < 0.2)
    return lambda block: (block - pivot) * factor + pivot


def _stuck(channels: Channels, rng: Generator) -> Change:
    zero = np.zeros_like(channels.centre)
    level = (zero, zero, channels.centre, channels.low, channels.high)[rng.integers(5)]
    return lambda block: np.broadcast_to(level, block.shape)


def _noise(channels: Channels, rng: Generator) -> Change:
    """On every value, or as rarer and larger spikes."""
    share = 1.0 if rng.random() < 0.75 else rng.uniform(0.05, 0.5)
    size = channels.spread * channels.strength(rng, 0.3, 4) / share**0.5

    def change(block: Floats) -> Floats:
        noise = rng.standard_normal(block.shape, np.float32) * size
        if share < 1:
            noise *= rng.random(block.shape, np.float32) < share
        return np.asarray(block + noise)

    return change


def _miswire(channels: Channels, rng: Generator) -> Change:
    order = rng.permutation(len(channels.centre))
    source = np.roll(order, 1)[np.argsort(order)]
    return lambda block: block[:, source]


def _stale(channels: Channels, rng: Generator) -> Change:
    """The previous patient's values. Records of varying length come one at a time, so it remembers."""
    previous: list[Floats] = []

    def change(block: Floats) -> Floats:
        before = previous.pop() if previous else block[-1]
        previous.append(block[-1].copy())
        for axis, length in enumerate(block.shape[2:], 1):
            before = before.take(range(length), axis, mode="wrap")
        return np.concatenate([before[np.newaxis], block[:-1]])

    return change


def _missing(channels: Channels, rng: Generator) -> Change:
    share = min(1.0, rng.uniform(0.2, 1.6))
    return lambda block: np.where(rng.random(block.shape, np.float32) < share, np.float32("nan"), block)


def _warp(channels: Channels, rng: Generator) -> Change:
    """A response that is no longer linear."""
    power = float(np.exp(rng.choice([-1, 1]) * rng.uniform(0.3, 1.2)))
    span = channels.high - channels.low + 1e-12
    return lambda block: channels.low + span * np.clip((block - channels.low) / span, 0, 1) ** power


def _saturate(channels: Channels, rng: Generator) -> Change:
    limit = channels.centre + channels.spread * float(rng.uniform(-1, 1))
    bound = np.minimum if rng.random() < 0.5 else np.maximum
    return lambda block: bound(block, limit)


def _coarsen(channels: Channels, rng: Generator) -> Change:
    step = channels.spread * channels.strength(rng, 1, 5)
    return lambda block: np.floor(block / step) * step


def _smooth(channels: Channels, rng: Generator) -> Change:
    """Or, now and then, sharpen."""
    reach, passes = rng.uniform(0.01, 0.1), int(rng.integers(1, 4))
    share = 1.0 if rng.random() < 0.5 else rng.uniform(-2.5, 1)

    def change(block: Floats) -> Floats:
        window = [1, 1, *(2 * max(round(reach * min(length, 100) / 2), 1) + 1 for length in block.shape[2:])]
        smooth = np.where(np.isnan(block), channels.centre, block)
        for _ in range(passes):
            smooth = uniform_filter(smooth, window)
        return np.asarray(block + share * (smooth - block))

    return change


def _resample(block: Floats, positions: Callable[[int, int], Floats], wrap: bool) -> Floats:
    for axis, length in enumerate(block.shape[2:]):
        index = np.rint(positions(axis, length)).astype(np.intp)
        block = block.take(index, axis=axis + 2, mode="wrap" if wrap else "clip")
    return block


def _displace(channels: Channels, rng: Generator) -> Change:
    moves, wrap = rng.uniform(-1, 1, MOST_AXES) * rng.uniform(0.03, 0.2), rng.random() < 0.5
    return lambda block: _resample(block, lambda axis, length: np.arange(length) + moves[axis] * length, wrap)


def _stretch(channels: Channels, rng: Generator) -> Change:
    """Another zoom, or another sampling rate."""
    rates = np.full(MOST_AXES, np.exp(rng.uniform(-0.5, 0.5)))
    if channels.has_time and channels.centre.ndim > 2:
        rates[slice(1) if rng.random() < 0.5 else slice(1, None)] = 1
    return lambda block: _resample(
        block, lambda axis, length: (np.arange(length) - length / 2) * rates[axis] + length / 2, wrap=False
    )


def _rotate(channels: Channels, rng: Generator) -> Change:
    angle = rng.uniform(-0.5, 0.5)

    def change(block: Floats) -> Floats:
        middle = (np.array(block.shape[-2:]).reshape(2, 1, 1) - 1) / 2
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        source = np.tensordot(turn, np.indices(block.shape[-2:]) - middle, 1) + middle
        rows, columns = np.rint(source.clip(0, 2 * middle)).astype(np.intp)
        return block[..., rows, columns]

    return change


def _mask(channels: Channels, rng: Generator) -> Change:
    """A stretch of time or a patch of the picture shows nothing."""
    sizes = rng.uniform(0.1, 0.6, MOST_AXES)
    starts = rng.uniform(0, 1 - sizes)
    fill = _stuck(channels, rng)

    def change(block: Floats) -> Floats:
        spans = zip(starts, sizes, block.shape[2:], strict=False)
        patch = (
            *[slice(None)] * 2,
            *(slice(int(start * whole), int((start + size) * whole)) for start, size, whole in spans),
        )
        block[patch] = fill(block[patch])
        return block

    return change


def _wander(channels: Channels, rng: Generator) -> Change:
    """A wave on top: a wandering baseline or uneven light where it is slow, and interference where fast."""
    speed = 1 if rng.random() < 0.6 else np.exp(rng.uniform(0, 5))
    cycles, phase = rng.uniform(-speed, speed, MOST_AXES), rng.uniform(0, 2 * np.pi)
    size = channels.spread * channels.strength(rng, 0.6, 4) / speed**0.1

    def change(block: Floats) -> Floats:
        grid = np.meshgrid(*(np.linspace(0, 2 * np.pi, length) for length in block.shape[2:]), indexing="ij")
        angle = sum(rate * axis for rate, axis in zip(cycles, grid, strict=False))
        return np.asarray(block + size * np.sin(angle + phase).astype(np.float32))

    return change


@dataclass(frozen=True)
class Corruption:
    draw: Callable[[Channels, Generator], Change]
    weight: float = 1.0
    least_channels: int = 1
    needs_extent: bool = False
    needs_space: bool = False
    needs_missing: bool = False
    moves: bool = False
    """It moves the picture, and so must move any mask alike."""


CORRUPTIONS = {
    "shift": Corruption(_shift, weight=2),
    "scale": Corruption(_scale, weight=2),
    "stuck": Corruption(_stuck, weight=1.5),
    "noise": Corruption(_noise, weight=2),
    "miswire": Corruption(_miswire, least_channels=2),
    "stale": Corruption(_stale, weight=0.3),
    "missing": Corruption(_missing, needs_missing=True),
    "warp": Corruption(_warp, weight=0.5),
    "saturate": Corruption(_saturate, weight=0.5),
    "coarsen": Corruption(_coarsen, weight=0.5),
    "smooth": Corruption(_smooth, weight=2, needs_extent=True),
    "displace": Corruption(_displace, weight=2, needs_extent=True, moves=True),
    "stretch": Corruption(_stretch, weight=2, needs_extent=True, moves=True),
    "rotate": Corruption(_rotate, needs_space=True, moves=True),
    "mask": Corruption(_mask, weight=2, needs_extent=True),
    "wander": Corruption(_wander, weight=2, needs_extent=True),
}

UNSEEN = frozenset({"saturate", "coarsen", "wander"})
"""No verifier of a table is trained on these, so they show how it copes with a fault that it never met."""
