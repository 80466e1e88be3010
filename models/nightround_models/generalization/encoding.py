"""From a model's inputs to what the networks read. Training and the exported verifier both run this."""

from collections.abc import Sequence
from math import prod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.errors import NightroundError
from nightround.stats.arrays import Array, Floats

FARTHEST = 8.0  # standard deviations
SIGNAL_LENGTHS = (16, 256)
SIDES = {2: 32, 3: 16}  # of an image, and of a volume or a video
RESIZING = {
    1: ("linear", functional.avg_pool1d),
    2: ("bilinear", functional.avg_pool2d),
    3: ("trilinear", functional.avg_pool3d),
}
PROFILED_VALUES = 2_000_000


class Encoding(nn.Module):
    """A single input keeps its axes. Several are laid side by side, as one table."""

    def __init__(self, specs: Sequence[InputSpec], inputs: records.Inputs) -> None:
        super().__init__()
        self.names = [spec.name for spec in specs]
        parts = [_InputEncoding(spec, inputs[spec.name]) for spec in specs]
        self.parts = nn.ModuleList(parts)
        self.record_shape = parts[0].shape if len(parts) == 1 else (sum(prod(part.shape) for part in parts),)

    def forward(self, *blocks: Tensor) -> Tensor:
        flat = [part(block).flatten(1) for part, block in zip(self.parts, blocks, strict=True)]
        return torch.cat(flat, 1).reshape(-1, *self.record_shape)

    def transform(self, inputs: records.Inputs) -> Floats:
        encoded = np.empty((records.count(inputs), *self.record_shape), np.float32)
        for rows, block in records.blocks(inputs):
            encoded[rows] = self(
                *(torch.from_numpy(np.array(block[name], np.float32)) for name in self.names)
            )
        return encoded


class _InputEncoding(nn.Module):
    """Standardise each channel, put 0 where it is missing, and bring signals and images to one size."""

    def __init__(self, spec: InputSpec, column: Array) -> None:
        super().__init__()
        self.form = form = spec.form
        axes = len(form.axes.extent)
        if axes > max(RESIZING):
            raise NightroundError(
                f"`generalize` reads at most three axes of time and space, unlike {spec.name!r}."
            )
        sample = column[:: max(1, len(column) * np.size(column[0]) // PROFILED_VALUES)]
        blocks = [form.channels_first(block["x"]) for _, block in records.blocks({"x": sample})]
        values = np.hstack([block.swapaxes(0, 1).reshape(form.planes, -1) for block in blocks], dtype=float)
        present = np.ma.masked_invalid(values)
        centre, spread = (np.ma.filled(each, 0) for each in (present.mean(axis=1), present.std(axis=1)))
        self.centre, self.spread = (
            nn.Buffer(torch.tensor(each).float().reshape(-1, *[1] * axes)) for each in (centre, spread)
        )
        # That a test was not ordered says something about the patient.
        self.gaps = [] if axes else np.flatnonzero(np.isnan(values).std(axis=1)).tolist()

        typical = np.median([np.shape(record) for record in sample], axis=0)
        sizes = [int(typical[axis]) for axis in form.axes.extent]
        wanted = [SIDES.get(axes) or int(np.clip(size, *SIGNAL_LENGTHS)) for size in sizes]
        self.factors = [max(1, round(size / goal)) for size, goal in zip(sizes, wanted, strict=True)]
        self.shape = (form.planes + len(self.gaps), *wanted)

    def forward(self, block: Tensor) -> Tensor:
        moved = block.float().permute(self.form.order)
        raw = moved.reshape(-1, self.form.planes, *moved.shape[1 + len(self.form.plane_shape) :])
        scaled = ((raw - self.centre) / self.spread).clamp(-FARTHEST, FARTHEST)
        # A channel that never varied keeps its random first weights, and would be noise where it does vary.
        scaled = scaled.masked_fill(raw.isnan() | (self.spread == 0), 0)
        if not self.factors:
            return torch.cat([scaled, raw[:, self.gaps].isnan().float()], 1) if self.gaps else scaled
        # Interpolation alone would skip most of a large record, so interpolate to a multiple and average.
        mode, pool = RESIZING[len(self.factors)]
        multiple = [goal * factor for goal, factor in zip(self.shape[1:], self.factors, strict=True)]
        return pool(functional.interpolate(scaled, multiple, mode=mode), self.factors)
