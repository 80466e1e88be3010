"""A verifier that may join a bundle."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from nightround.bundle.inputs import InputSpec
from nightround.bundle.records import Inputs
from nightround.bundle.runtime import Model
from nightround.bundle.specs import ModelSpec, OutputSource, OutputSpec
from nightround.stats.arrays import Floats

Predictor: TypeAlias = Callable[[Inputs], dict[str, Floats]]
"""Any model, as a function from inputs to predictions by output name."""


@dataclass(frozen=True)
class Candidate:
    name: str
    model: bytes
    """ONNX, with the bundle's input names, and a tensor (records, width) named after each output."""

    def spec(self, file: str, inputs: Sequence[InputSpec], outputs: Sequence[OutputSpec]) -> ModelSpec:
        return ModelSpec(
            file=file,
            inputs={spec.name: spec.name for spec in inputs},
            outputs={output.name: OutputSource(tensor=output.name) for output in outputs},
        )

    def load(self, inputs: Sequence[InputSpec], outputs: Sequence[OutputSpec]) -> Model:
        return Model(self.model, self.spec(f"{self.name}.onnx", inputs, outputs), outputs)


def is_table(inputs: Sequence[InputSpec], outputs: Sequence[OutputSpec]) -> bool:
    return not any(spec.form.axes.extent for spec in inputs) and not any(out.task.spatial for out in outputs)
