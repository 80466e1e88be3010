"""Large images are shrunk first, so that training on them takes no more time or memory than on small ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround_models.training.frontend import channels_first
from nightround_models.training.graph import Graph
from nightround_models.training.layout import Layout

SIDE = 32


@dataclass(frozen=True)
class Thumbnails:
    graph: Graph
    """Shrinks the bundle's large images."""
    tensors: dict[str, str]
    """By input name, where `graph` has each thumbnail."""
    specs: list[InputSpec]
    """Of all inputs, with thumbnails in the place of large images. So are `layouts`."""
    layouts: dict[str, Layout]

    @classmethod
    def of(cls, specs: Sequence[InputSpec], layouts: Mapping[str, Layout]) -> "Thumbnails":
        made = cls(Graph(specs, "nightround/thumbnail/"), {}, list(specs), dict(layouts))
        for position, spec in enumerate(specs):
            layout = layouts[spec.name]
            size = [layout.shape[axis] for axis in layout.extent]
            if len(size) == 2 and max(size) > SIDE:
                kernel = [-(-side // SIDE) for side in size]
                shape = (layout.channels, *(side // step for side, step in zip(size, kernel, strict=True)))
                image = channels_first(made.graph, spec.name, layout)
                made.tensors[spec.name] = made.graph.op(
                    "AveragePool", image, kernel_shape=kernel, strides=kernel
                )
                made.specs[position] = InputSpec(name=spec.name, shape=shape)
                made.layouts[spec.name] = Layout(shape, (1, 2))
        return made

    def shrink(self, inputs: Inputs) -> Inputs:
        return {
            **inputs,
            **{name: self.graph.function(tensor)(inputs) for name, tensor in self.tensors.items()},
        }
