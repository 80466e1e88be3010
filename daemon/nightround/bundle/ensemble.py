"""The certified model and its verifiers, run together."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nightround.bundle.manifest import Manifest
from nightround.bundle.records import Inputs
from nightround.bundle.runtime import Model
from nightround.stats.arrays import Floats


@dataclass(frozen=True)
class Answers:
    """Lists follow the manifest's outputs."""

    certified: list[Floats]
    """Each (records, width)."""
    verifiers: list[Floats]
    """Each (verifiers, records, width)."""
    embedding: Floats
    """(records, features), with no features unless SUDO asks for an embedding."""


class Ensemble:
    def __init__(self, manifest: Manifest, read: Callable[[str], bytes]) -> None:
        self._names = [output.name for output in manifest.outputs]
        self._embedding = manifest.sudo.embedding if manifest.sudo else None
        self.certified, *self.verifiers = (
            Model(read(spec.file), spec, manifest.outputs)
            for spec in (manifest.certified, *manifest.verifiers)
        )

    def ask(self, inputs: Inputs) -> Answers:
        certified, embedding = self.certified.predict(inputs, self._embedding)
        opinions = [verifier(inputs) for verifier in self.verifiers]
        return Answers(
            [certified[name] for name in self._names],
            [np.array([opinion[name] for opinion in opinions]) for name in self._names],
            embedding,
        )
