"""From a PyTorch module to the ONNX that the device runs."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from nightround.bundle.inputs import InputSpec

OPSET = 17
EXAMPLE_LENGTH = 64


def to_onnx(module: nn.Module, inputs: Sequence[InputSpec], outputs: Sequence[str]) -> bytes:
    """The module takes a block of each input as the application sent it, and returns a tensor per output."""
    free_axes = {name: {0: "records"} for name in outputs} | {
        spec.name: {0: "records"}
        | {axis: f"{spec.name}_length" for axis, size in enumerate(spec.shape, 1) if size is None}
        for spec in inputs
    }
    model = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter is ten times as quick as the newer one, and writes no source paths.
        torch.onnx.export(
            module.cpu().eval(),
            tuple(map(_example, inputs)),
            model,  # type: ignore[arg-type]
            input_names=[spec.name for spec in inputs],
            output_names=list(outputs),
            dynamic_axes=free_axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return model.getvalue()


def _example(spec: InputSpec) -> Tensor:
    return torch.from_numpy(np.zeros((2, *(size or EXAMPLE_LENGTH for size in spec.shape)), spec.dtype))
