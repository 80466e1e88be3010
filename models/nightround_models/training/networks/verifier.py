"""A verifier: an encoder for each input, joined into one embedding, and a head for each output."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from nightround.bundle.ensemble import EMBEDDING
from nightround.bundle.inputs import InputSpec
from nightround.bundle.specs import OutputSpec
from nightround.errors import NightroundError
from nightround_models.training.candidates import Candidate
from nightround_models.training.networks.backbone import Backbone
from nightround_models.training.networks.columns import StandardColumns
from nightround_models.training.networks.convolution import (
    SUMMARIES,
    ConvolutionalEncoder,
    MaskDecoder,
    Standardise,
    summarise,
)
from nightround_models.training.networks.export import to_onnx
from nightround_models.training.networks.heads import Link


class VerifierNetwork(nn.Module):
    def __init__(
        self,
        inputs: Sequence[InputSpec],
        outputs: Sequence[OutputSpec],
        links: Sequence[Link],
        hidden: Sequence[int],
        columns: StandardColumns | None,
        encoders: Mapping[str, tuple[Standardise, ConvolutionalEncoder | Backbone]] = {},
    ) -> None:
        """`encoders` are by input name. `columns` reads the other inputs."""
        super().__init__()
        self.inputs, self.outputs, self.columns = inputs, outputs, columns
        self.names = list(encoders)
        self.standardisers = nn.ModuleList(first for first, _ in encoders.values())
        self.encoders = nn.ModuleList(second for _, second in encoders.values())
        joined = sum(2 * encoder.widths[-1] for _, encoder in encoders.values())
        joined += sum(SUMMARIES * first.planes for first, _ in encoders.values() if len(first.extent) == 1)
        widths = [joined + (columns.width if columns else 0), *hidden]
        self.trunk = nn.Sequential(
            *(layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU()))
        )
        self.links, self._registered_links = links, nn.ModuleList(links)
        self.outlined = {out.name: _outlined(out, encoders) for out in outputs if out.task.spatial}
        """For each mask, the input that it is drawn on."""
        self.heads = nn.ModuleList(
            MaskDecoder(encoders[self.outlined[out.name]][1].widths, out.task.parts, out.task.mask_shape)
            if out.task.spatial
            else nn.Linear(widths[-1], out.width)
            for out in outputs
        )

    def prepare(self, blocks: Mapping[str, Tensor]) -> list[Tensor]:
        """What needs no training: each standardised input, and then the columns' features."""
        prepared = [step(blocks[name]) for name, step in zip(self.names, self.standardisers, strict=True)]
        return prepared + (
            [self.columns(*(blocks[spec.name] for spec in self.columns.specs))] if self.columns else []
        )

    def scores(self, prepared: Sequence[Tensor]) -> tuple[list[Tensor], Tensor]:
        """Those of each output, and the embedding."""
        maps = {
            name: encoder(each)
            for name, encoder, each in zip(self.names, self.encoders, prepared, strict=False)
        }
        deepest = [stages[-1].flatten(2) for stages in maps.values()]
        # The mean follows what is spread over a record, and the maximum a small finding.
        pooled = [
            *(each.mean(2) for each in deepest),
            *(each.amax(2) / 2 for each in deepest),
            *(summarise(each) for each in prepared if each.ndim == 3),
            *prepared[len(maps) :],
        ]
        hidden = self.trunk(torch.cat(pooled, 1))
        scores = [
            head(maps[self.outlined[output.name]] if output.task.spatial else hidden)
            for output, head in zip(self.outputs, self.heads, strict=True)
        ]
        return scores, hidden if self.columns else torch.cat(pooled[: len(maps)], 1)

    def forward(self, *blocks: Tensor) -> tuple[Tensor, ...]:
        scores, embedding = self.scores(
            self.prepare({spec.name: block for spec, block in zip(self.inputs, blocks, strict=True)})
        )
        return *(link(each).flatten(1) for link, each in zip(self.links, scores, strict=True)), embedding

    def export(self, name: str) -> Candidate:
        return Candidate(
            name, to_onnx(self, self.inputs, [*(output.name for output in self.outputs), EMBEDDING])
        )


def _outlined(
    output: OutputSpec, encoders: Mapping[str, tuple[Standardise, ConvolutionalEncoder | Backbone]]
) -> str:
    for name, (standardise, _) in encoders.items():
        if len(standardise.extent) == len(output.task.mask_shape):
            return name
    raise NightroundError(
        f"No input has the {len(output.task.mask_shape)} axes of the masks of {output.name!r}, so no "
        "verifier can be trained. Check each input's `modality`, or give your own `verifiers`."
    )
