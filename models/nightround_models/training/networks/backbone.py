"""A pretrained network of the user's own, in the place of the convolutional encoder."""

from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from nightround.errors import NightroundError
from nightround_models.training.networks.convolution import Standardise


class Backbone(nn.Module):
    """Saved by `torch.export`. From standardised records to features, or to maps from fine to coarse."""

    def __init__(self, path: Path, standardise: Standardise) -> None:
        super().__init__()
        shape = (standardise.planes, *standardise.extent)
        try:
            with path.open("rb") as file:
                module: Any = torch.export.load(file).module(check_guards=False)
            module.validate_inputs = False  # the check cannot be traced for ONNX
            self.pretrained = module
            with torch.no_grad():
                self.widths = [each.shape[1] for each in self(torch.zeros(3, *shape))]
        except Exception as error:  # PyTorch's errors share no narrower base
            raise NightroundError(
                f"The backbone {path} does not run on a batch of records of shape {list(shape)}: "
                f"{str(error).strip().partition(chr(10))[0]} Save it with `torch.export.save`, in eval mode "
                "and with a dynamic batch axis."
            ) from None

    def train(self, mode: bool = True) -> Self:
        """An exported program keeps the mode in which it was saved."""
        return self

    def forward(self, values: Tensor) -> list[Tensor]:
        found = self.pretrained(values.clamp(-6, 6))
        maps = [found] if isinstance(found, Tensor) else list(found)
        return [each if each.ndim > 2 else each[..., None] for each in maps]
