"""A table's columns as bounded features, with signs of a fault by which a network can do without one."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.utils.extmath import randomized_svd
from torch import Tensor, nn

from nightround.bundle import records
from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.stats.arrays import Array, Floats, Ints
from nightround_models.training.networks.convolution import FARTHEST, Standardise, summarise
from nightround_models.training.shifts.sensors import Sensor

STEPS = 1024  # else a constant summary's rounding error would be standardised into a signal
COMPONENTS = 32
FOREST_RECORDS = 2000


class StandardColumns(nn.Module):
    """A table's columns, and a signal's summaries. It is fitted once, and has nothing to train."""

    def __init__(self, specs: Sequence[InputSpec], inputs: Inputs) -> None:
        super().__init__()
        self.specs = specs
        self.signals = nn.ModuleList(
            Standardise(Sensor(spec, inputs[spec.name])) if spec.form.axes.extent else nn.Identity()
            for spec in specs
        )
        present = np.ma.masked_invalid(self.apply_to(inputs, self.join).double().numpy())
        centre = np.ma.median(present, axis=0).filled(0)  # type: ignore[no-untyped-call, unused-ignore]
        spread = present.std(axis=0).filled(0)
        self.centre = _constant(centre)
        self.spread = _constant(np.where(spread > 1e-6 * np.abs(centre) + 1e-30, spread, 1))
        self.width = len(centre)

    def apply_to(self, inputs: Inputs, function: Callable[..., Tensor]) -> Tensor:
        def on_block(block: Inputs) -> Floats:
            return function(*(torch.tensor(block[spec.name]) for spec in self.specs)).numpy()

        return torch.tensor(records.map_blocks(on_block, inputs), dtype=torch.float32)

    def join(self, *blocks: Tensor) -> Tensor:
        columns = [
            (summarise(signal(block)) * STEPS).round() / STEPS
            if spec.form.axes.extent
            else block.float().reshape(-1, spec.form.planes)
            for block, spec, signal in zip(blocks, self.specs, self.signals, strict=True)
        ]
        return torch.cat(columns, 1)

    def standardise(self, values: Tensor) -> Tensor:
        return (
            ((values - self.centre) / self.spread).masked_fill(values.isnan(), 0).clamp(-FARTHEST, FARTHEST)
        )

    def forward(self, *blocks: Tensor) -> Tensor:
        return self.standardise(self.join(*blocks))

    def encode(self, inputs: Inputs) -> Tensor:
        return self.apply_to(inputs, self)


class ColumnEncoder(StandardColumns):
    def __init__(self, specs: Sequence[InputSpec], inputs: Inputs, answers: Floats, most: int) -> None:
        """`answers` are the certified model's, and show which columns of a wide table matter."""
        super().__init__(specs, inputs)
        values = self.apply_to(inputs, self.join).numpy()
        standard = _soften(self.standardise(torch.tensor(values))).numpy()
        is_wide = values.shape[1] > most
        kept = _relied_on(standard, answers, most // 2) if is_wide else np.arange(values.shape[1])
        self.kept = _constant(kept)
        self.components = _constant(_components(standard) if is_wide else np.empty((self.width, 0)))
        values, standard = values[:, kept], standard[:, kept]
        self.low, self.high = map(_constant, np.quantile(standard, [0.002, 0.998], axis=0))
        self.mean = _constant(standard.mean(axis=0))
        precision = np.linalg.inv(np.atleast_2d(np.cov(standard.T)) + 0.01 * np.eye(len(kept)))
        self.residuals = _constant(precision / np.sqrt(np.diag(precision)) / 3)
        missing = np.isnan(values)
        self.whole = _constant(kept[((values == np.rint(values)) | missing).all(axis=0)])
        self.gaps = _constant(kept[missing.any(axis=0)])
        self.width = 5 * len(kept) + len(self.whole) + len(self.gaps) + self.components.shape[1]

    def forward(self, *blocks: Tensor) -> Tensor:
        values = self.join(*blocks)
        standard = _soften(self.standardise(values))
        kept = standard[:, self.kept] if self.components.numel() else standard
        usual = kept.maximum(self.low).minimum(self.high)
        beyond = (4 * (kept - usual)).tanh()
        surprise = 2 * ((kept - self.mean) @ self.residuals).tanh()  # against what the other columns predict
        parts = [usual, beyond.relu(), (-beyond).relu(), surprise, surprise.abs()]
        if len(self.whole):
            whole = values[:, self.whole]
            parts.append(((whole - whole.round()).abs() > 0).float())
        if len(self.gaps):
            parts.append(values[:, self.gaps].isnan().float())
        if self.components.numel():
            parts.append((standard @ self.components).clamp(-6, 6))
        return torch.cat(parts, 1)


def _soften(standard: Tensor) -> Tensor:
    return standard / (1 + 0.3 * standard.abs()).sqrt()


def _constant(values: Array) -> Tensor:
    return nn.Buffer(torch.tensor(values, dtype=torch.float32 if values.dtype.kind == "f" else torch.int64))


def _relied_on(standard: Floats, answers: Floats, count: int) -> Ints:
    rows = slice(None, None, 1 + len(standard) // FOREST_RECORDS)
    forest = ExtraTreesRegressor(40, min_samples_leaf=10, max_features=0.3, random_state=0)
    forest.fit(standard[rows], (answers / (answers.std(axis=0) + 1e-12))[rows].squeeze())
    return np.sort(np.argsort(-forest.feature_importances_, kind="stable")[:count])


def _components(standard: Floats) -> Floats:
    """Half way to white: weak components are heard, but their noise does not drown the strong ones."""
    centred = standard - standard.mean(axis=0)
    _, strengths, axes = randomized_svd(centred, min(COMPONENTS, *centred.shape), n_iter=3, random_state=0)
    spreads = strengths / np.sqrt(len(centred)) + 1e-3
    return np.asarray(axes.T / np.sqrt(spreads * spreads[0]))
