"""General families of distortion, from which every training record draws its own mixture.

None copies a particular fault. Blocks are (records, planes, *extent), in standard deviations.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, fft
from torch.nn import functional

from nightround_models.training.networks.convolution import INTERPOLATIONS


class Draws:
    """Random numbers that broadcast over a block: one for each record, unless more are asked for."""

    def __init__(self, generator: torch.Generator, block: Tensor) -> None:
        self.generator, self.device = generator, block.device
        self.records, self.planes, *self.extent = block.shape
        self.ones = [1] * len(self.extent)

    def uniform(self, low: float = 0, high: float = 1, shape: Sequence[int] = ()) -> Tensor:
        empty = torch.empty(self.records, *(shape or (1, *self.ones)), device=self.device)
        return empty.uniform_(low, high, generator=self.generator)

    def normal(self, shape: Sequence[int] = ()) -> Tensor:
        size = (self.records, *(shape or (1, *self.ones)))
        return torch.randn(size, generator=self.generator, device=self.device)

    def strength(self, most: float) -> Tensor:
        """Mild more often than severe."""
        return most * self.uniform() ** 1.5

    def by_plane(self) -> Tensor:
        """Standard normal, and half of the time shared by all planes, as when they have one cause."""
        return torch.where(self.uniform() < 0.5, self.normal(), self.normal((self.planes, *self.ones)))

    def grid(self) -> Sequence[Tensor]:
        """Positions from 0 to 1 along each axis."""
        lines = [torch.linspace(0, 1, size, device=self.device) for size in self.extent]
        return torch.meshgrid(*lines, indexing="ij")

    def frequencies(self) -> Sequence[Tensor]:
        """In cycles per sample along each axis, laid out as `rfftn` does."""
        lines = [fft.fftfreq(size, device=self.device) for size in self.extent[:-1]]
        return torch.meshgrid(*lines, fft.rfftfreq(self.extent[-1], device=self.device), indexing="ij")

    def radius(self) -> Tensor:
        """The size of each frequency, with the axes weighed unevenly."""
        return (
            torch.stack([(each * (0.3 * self.normal()).exp()) ** 2 for each in self.frequencies()])
            .sum(0)
            .sqrt()
        )

    def curve(self, at: Tensor) -> Tensor:
        """A smooth random function of the order of 1, on a range of about 1."""
        return torch.stack(
            [
                self.normal() / wave * torch.sin(wave * math.pi * at + self.uniform(0, 2 * math.pi))
                for wave in (1, 2, 3)
            ]
        ).sum(0)


def _spectrum(block: Tensor) -> Tensor:
    return torch.as_tensor(fft.rfftn(block, dim=list(range(2, block.ndim))))


def _filter(block: Tensor, draw: Draws) -> Tensor:
    """Any smooth frequency response: blurred, sharpened or band-limited."""
    radius = draw.radius()
    low_pass = (-((radius * draw.uniform(-20, 12).clamp(0)) ** 2)).exp()
    ripple = draw.curve(1.5 * radius.sqrt())
    ripple = (draw.strength(1.2) * (ripple - ripple.flatten(1)[:, :1].view(-1, 1, *draw.ones))).clamp(max=1.6)
    return torch.as_tensor(fft.irfftn(_spectrum(block) * (low_pass * ripple.exp()), draw.extent))


def _blur(block: Tensor, draw: Draws) -> Tensor:
    """A Gaussian response."""
    response = (-((draw.radius() * draw.uniform(1, 11)) ** 2)).exp()
    return torch.as_tensor(fft.irfftn(_spectrum(block) * response, draw.extent))


def _tone(block: Tensor, draw: Draws) -> Tensor:
    return block + draw.strength(0.8) * draw.curve(block / 5)


def _gain(block: Tensor, draw: Draws) -> Tensor:
    sign = torch.where(draw.uniform() < 0.05, -1, 1)
    return block * sign * (draw.strength(1.2) * draw.by_plane()).exp() + draw.strength(1.5) * draw.by_plane()


def _crosstalk(block: Tensor, draw: Draws) -> Tensor:
    mixing = draw.normal((draw.planes, draw.planes)) * draw.strength(0.7).view(-1, 1, 1) / draw.planes**0.5
    return block + torch.bmm(mixing, block.flatten(2)).view_as(block)


def _field(block: Tensor, draw: Draws) -> Tensor:
    """A gain and an offset that vary slowly over time or space."""
    knots = draw.normal((2, *[8 if len(draw.extent) == 1 else 4] * len(draw.extent)))
    fields = functional.interpolate(
        knots, draw.extent, mode=INTERPOLATIONS[len(draw.extent)], align_corners=True
    )
    return block * (draw.strength(0.5) * fields[:, :1]).exp() + draw.strength(1.5) * fields[:, 1:]


def _noise(block: Tensor, draw: Draws) -> Tensor:
    """Half of it white, half with a random spectrum. It may grow or shrink with the signal."""
    noise = draw.normal(block.shape[1:])
    radius = draw.radius() + 0.01
    colour = (
        draw.uniform(-1, 1).clamp(0) * (draw.curve(2 * radius) + draw.uniform(-2, 1) * radius.log())
    ).exp()
    coloured = fft.irfftn(
        _spectrum(noise) * (colour / colour.square().flatten(1).mean(1).sqrt().view(-1, 1, *draw.ones)),
        draw.extent,
    )
    return torch.as_tensor(
        block + draw.strength(1.3) * coloured * (draw.uniform(-0.1, 0.3) * block.clamp(-3, 3)).exp()
    )


def _interference(block: Tensor, draw: Draws) -> Tensor:
    """A plane wave of any frequency."""
    reach = draw.uniform() ** 2
    cycles = [
        along * size * reach * draw.uniform(-0.5, 0.5) * (draw.uniform() < 0.75)
        for along, size in zip(draw.grid(), draw.extent, strict=True)
    ]
    return block + draw.strength(1.6) * torch.sin(2 * math.pi * (torch.stack(cycles).sum(0) + draw.uniform()))


def _spikes(block: Tensor, draw: Draws) -> Tensor:
    chance = draw.uniform(-1, 1, (1, *draw.extent))
    return block + (chance.abs() < draw.strength(0.3) ** 2) * chance.sign() * draw.uniform(1, 5)


def _holes(block: Tensor, draw: Draws) -> Tensor:
    """A box of any shape holds a constant, or a texture."""
    sides = [(along - draw.uniform()).abs() < draw.uniform(0.02, 0.3) for along in draw.grid()]
    texture = draw.uniform(-1, 1, (1, *draw.extent)) * draw.uniform(-8, 8).clamp(0)
    return torch.where(torch.stack(sides).all(0), 2 * draw.normal() + texture, block)


def _dropout(block: Tensor, draw: Draws) -> Tensor:
    """Some planes are stuck, or far off."""
    if draw.planes == 1:
        return block
    struck = draw.uniform(shape=(draw.planes, *draw.ones)) < draw.strength(0.5)
    return torch.where(
        struck, block * draw.uniform(-3, 3).clamp(0) + draw.strength(4) * draw.by_plane(), block
    )


def _quantise(block: Tensor, draw: Draws) -> Tensor:
    step = draw.uniform(0.05, 1)
    return ((block / step).round() * step).clamp(-draw.uniform(0.5, 6), draw.uniform(0.5, 6))


DISTORTIONS: dict[Callable[[Tensor, Draws], Tensor], float] = {
    _blur: 0.2,
    _filter: 0.3,
    _tone: 0.25,
    _crosstalk: 0.15,
    _field: 0.25,
    _noise: 0.35,
    _interference: 0.15,
    _gain: 0.4,
    _spikes: 0.08,
    _quantise: 0.08,
    _dropout: 0.15,
    _holes: 0.25,
}
"""Each with its chance."""
RESIZING = (_blur, _filter, _tone, _field, _gain, _dropout)


def distort(block: Tensor, generator: torch.Generator, keep_size: bool) -> None:
    """In place."""
    for distortion, chance in DISTORTIONS.items():
        if keep_size and distortion in RESIZING:
            continue
        order = torch.randperm(len(block), generator=generator, device=block.device)
        rows = order[: int(chance * len(block) + order[0].item() / len(block))]  # rounded at random
        if len(rows):
            part = block[rows]
            block[rows] = distortion(part, Draws(generator, part))
