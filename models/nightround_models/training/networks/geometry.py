"""Random affine maps of time and space, which move a record and its masks alike."""

import torch
from torch import Tensor
from torch.nn import functional

from nightround.modalities import Axes
from nightround_models.training.networks.augmentation import Draws

# Interpolation smooths a record, and clean ones are not smoothed, so half take the nearest value.
SAMPLINGS = (("border", "nearest"), ("zeros", "bilinear"), ("zeros", "nearest"), ("reflection", "bilinear"))


def draw_affine(block: Tensor, axes: Axes, rigid: bool, generator: torch.Generator) -> Tensor:
    """A map (records, n, n + 1) for `warp`. Where the label is a measurement, a `rigid` one keeps it true."""
    draw, count = Draws(generator, block), len(axes.extent)
    space = len(axes.space)  # `affine_grid` counts axes from the last, so these come first
    severity = draw.uniform(-1, 1, (1,)).clamp(0).sqrt() * 0.8 + 0.2
    matrix = torch.eye(count, device=block.device).repeat(len(block), 1, 1)
    if rigid:
        return torch.cat([matrix, draw.uniform(-0.06, 0.06, (count, 1))], 2)
    zoom = draw.uniform(-0.55, 0.55, (1,)) + draw.uniform(-0.1, 0.1, (count,))
    mirror = torch.where(draw.uniform(shape=(count,)) < 0.12, -1, 1)
    mirror[:, space:] = 1
    if space > 1:
        angle = (severity * draw.uniform(-0.6, 0.6, (1,)))[:, 0]
        aspect = block.shape[-2] / block.shape[-1]
        turn = [angle.cos(), -angle.sin() * aspect, angle.sin() / aspect, angle.cos()]
        matrix[:, :2, :2] = torch.stack(turn, 1).view(-1, 2, 2)
    matrix = matrix * ((severity * zoom).exp() * mirror)[:, None]
    return torch.cat([matrix, (severity * draw.uniform(-0.35, 0.35, (count,)))[..., None]], 2)


def warp(block: Tensor, affine: Tensor, padding: str = "zeros", mode: str = "bilinear") -> Tensor:
    if block.ndim == 3:  # a signal is an image of one row
        flat = functional.pad(affine[:, :, [0, 0, 1]] * affine.new_tensor([1, 0, 1]), [0, 0, 0, 1])
        return warp(block[:, :, None], flat, padding, mode)[:, :, 0]
    grid = functional.affine_grid(affine, list(block.shape), align_corners=False)
    return functional.grid_sample(block, grid, mode, padding, align_corners=False)


def warp_variously(block: Tensor, affine: Tensor) -> Tensor:
    parts = zip(
        block.tensor_split(len(SAMPLINGS)), affine.tensor_split(len(SAMPLINGS)), SAMPLINGS, strict=True
    )
    return torch.cat([warp(part, maps, *sampling) for part, maps, sampling in parts])
