"""A residual convolutional encoder for one to three axes of time or space, and a U-Net decoder."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from nightround.modalities import Modality
from nightround_models.training.shifts.sensors import Sensor

CONVOLUTIONS: dict[int, Callable[..., nn.Module]] = {1: nn.Conv1d, 2: nn.Conv2d, 3: nn.Conv3d}
NORMS = {1: nn.BatchNorm1d, 2: nn.BatchNorm2d, 3: nn.BatchNorm3d}
POOLS = {1: functional.avg_pool1d, 2: functional.avg_pool2d, 3: functional.avg_pool3d}
INTERPOLATIONS = {1: "linear", 2: "bilinear", 3: "trilinear"}
WIDTHS = (1, 2, 3, 4, 4, 4)  # of the stages, as multiples of the first
MOST_POSITIONS = 65_536  # a larger record is averaged down to this
MOST_STEM_POSITIONS = 4096
SUMMARIES = 4  # for each plane of a signal
FARTHEST = 50.0  # standard deviations; beyond it a value is merely absurd, and sums could overflow


def channels_first(block: Tensor, form: Modality) -> Tensor:
    """As `Modality.channels_first`, in a way that survives export with an axis of free length."""
    moved = block.float().permute(form.order)
    return moved.reshape(-1, form.planes, *moved.shape[1 + len(form.plane_shape) :])


class Standardise(nn.Module):
    """From a block as sent to (records, planes, *extent) in standard deviations, with gaps bridged."""

    def __init__(self, sensor: Sensor) -> None:
        super().__init__()
        self.form, self.has_gaps = sensor.form, sensor.has_gaps
        centre, spread = torch.tensor(sensor.channels.centre), torch.tensor(sensor.channels.spread)
        if self.form.axes.coordinate is not None:
            poses = torch.cat(
                [self.planes_of(torch.tensor(each[None]))[0] for each in sensor.sample[:200]], 1
            )
            centre = poses.nanmean(1, keepdim=True).nan_to_num()
            spread = (poses - centre).square().nanmean(1, keepdim=True).sqrt().nan_to_num()
        self.centre, self.spread = nn.Buffer(centre), nn.Buffer(torch.where(spread > 0, spread, 1))
        self.planes = len(centre)
        self.steps = _steps(sensor.extent, MOST_POSITIONS)
        self.extent = _after(sensor.extent, self.steps)

    def planes_of(self, block: Tensor) -> Tensor:
        """A body's travel would drown the swing of its limbs, so a pose is split into the two."""
        values = channels_first(block, self.form)
        if self.form.axes.coordinate is None:
            return values
        coordinates = self.form.plane_shape[-1]
        points = values.reshape(-1, self.form.planes // coordinates, coordinates, values.shape[2])
        body = _mean_of_present(points, 1)
        return torch.cat([points - body, body - _mean_of_present(body, 3)], 1).flatten(1, 2)

    def forward(self, block: Tensor) -> Tensor:
        values = self.planes_of(block)
        pool = POOLS[len(self.extent)]
        scaled = (values - self.centre) / self.spread
        if block.is_floating_point():
            missing = scaled.isnan()
            scaled = scaled.masked_fill(missing, 0).clamp(-FARTHEST, FARTHEST)
            if self.has_gaps:
                nearby, count = (
                    pool(functional.pad(each, [1, 1] * len(self.extent)), 3, 1)
                    for each in (scaled, 1 - missing.float())
                )
                scaled = torch.where(missing, nearby / (count + 1e-6), scaled)
        return pool(scaled, self.steps, ceil_mode=True) if max(self.steps) > 1 else scaled


class ConvolutionalEncoder(nn.Module):
    """Sees each record twice: on the training data's scale, and on its own, which no gain or offset moves."""

    def __init__(self, standardise: Standardise, width: int) -> None:
        super().__init__()
        extent, planes = standardise.extent, 2 * standardise.planes
        self.axes = len(extent)

        stem = [
            max(step, 1 + (size > 32))
            for size, step in zip(extent, _steps(extent, MOST_STEM_POSITIONS), strict=True)
        ]
        strides, extent = [stem], _after(extent, stem)
        smallest = 16 if self.axes == 1 else 4
        while len(strides) < 3 or (max(extent) > smallest and len(strides) < len(WIDTHS)):
            strides.append([1 + (size > 4 and 3 * size > max(extent)) for size in extent])
            extent = _after(extent, strides[-1])
        self.widths = [width * multiple for multiple in WIDTHS[: len(strides)]]
        self.down = nn.ModuleList(
            _layer(before, after, stride)
            for (before, after), stride in zip(pairwise([planes, *self.widths]), strides, strict=True)
        )
        self.same = nn.ModuleList(_layer(each, each, [1] * self.axes) for each in self.widths)

    def forward(self, values: Tensor) -> list[Tensor]:
        """The feature maps of each stage."""
        extent = list(range(2, 2 + self.axes))
        centred = values - values.mean(extent, keepdim=True)
        views = [values.clamp(-6, 6), centred / (centred.abs().mean(extent, keepdim=True) * 1.25 + 0.05)]
        values, maps = torch.cat(views, 1), []
        if self.axes == 2 and self.training:
            values = values.contiguous(memory_format=torch.channels_last)
        for down, same in zip(self.down, self.same, strict=True):
            values = down(values)
            values = values + same(values)
            maps.append(values)
        return maps


def summarise(signal: Tensor) -> Tensor:
    """Each plane's level, trend, spread and movement, which convolutions learn slowly from few subjects."""
    level = signal.mean(2, keepdim=True)
    steps = functional.pad(signal[..., 1:] - signal[..., :-1], [0, 1])
    sizes = [((signal - level).abs().mean(2) + 0.05).log(), (steps.abs().mean(2) + 0.01).log() + 1]
    return torch.cat([level[..., 0], 10 * steps.mean(2), *sizes], 1).clamp(-3, 3)


def _mean_of_present(values: Tensor, axis: int) -> Tensor:
    missing = values.isnan()
    return values.masked_fill(missing, 0).sum(axis, keepdim=True) / (1 - missing.float()).sum(
        axis, keepdim=True
    )


class MaskDecoder(nn.Module):
    def __init__(self, widths: Sequence[int], structures: int, shape: Sequence[int]) -> None:
        super().__init__()
        self.shape, ones = list(shape), [1] * len(shape)
        self.reduce = nn.ModuleList(
            CONVOLUTIONS[len(shape)](deep, fine, 1) for fine, deep in pairwise(widths)
        )
        self.merge = nn.ModuleList(_layer(width, width, ones) for width in widths[:-1])
        self.scores = CONVOLUTIONS[len(shape)](widths[0], structures, 1)

    def forward(self, maps: Sequence[Tensor]) -> Tensor:
        values = maps[-1]
        for skip, reduce, merge in [*zip(maps, self.reduce, self.merge, strict=False)][::-1]:
            values = merge(skip + functional.interpolate(reduce(values), skip.shape[2:]))
        return functional.interpolate(self.scores(values), self.shape, mode=INTERPOLATIONS[len(self.shape)])


def _layer(before: int, after: int, stride: Sequence[int]) -> nn.Module:
    """A kernel is longer than its stride, so that every value is seen."""
    kernel = [max(7 if len(stride) == 1 else 3, step + 1) | 1 for step in stride]
    convolution = CONVOLUTIONS[len(stride)](
        before, after, kernel, stride, [size // 2 for size in kernel], bias=False
    )
    return nn.Sequential(convolution, NORMS[len(stride)](after), nn.ReLU(inplace=True))


def _steps(extent: Sequence[int], most: int) -> list[int]:
    """Halves the longest axes until at most so many positions are left."""
    steps = [1] * len(extent)
    while math.prod(left := _after(extent, steps)) > most:
        steps = [step * (1 + (3 * size > 2 * max(left))) for step, size in zip(steps, left, strict=True)]
    return steps


def _after(extent: Sequence[int], strides: Sequence[int]) -> list[int]:
    return [-(-size // stride) for size, stride in zip(extent, strides, strict=True)]
