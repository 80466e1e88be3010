"""A verifier that may join a bundle, and what the bundle can afford."""

from collections.abc import Sequence
from dataclasses import dataclass

from nightround.bundle.inputs import InputSpec
from nightround.bundle.runtime import Model
from nightround.bundle.specs import ModelSpec, OutputSource, OutputSpec


@dataclass(frozen=True)
class Budget:
    """For all trained verifiers together."""

    milliseconds: float = 20
    """Per record, on one slow core."""
    megabytes: float = 20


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
