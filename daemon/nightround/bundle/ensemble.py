"""The certified model and its verifiers, run together."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nightround.bundle import records
from nightround.bundle.manifest import Manifest
from nightround.bundle.records import Inputs
from nightround.bundle.runtime import Model
from nightround.stats.arrays import Floats

EMBEDDING = "embedding"  # the name under which a verifier offers one


@dataclass(frozen=True)
class Answers:
    """Lists follow the manifest's outputs."""

    certified: list[Floats]
    """Each (records, width)."""
    verifiers: list[Floats]
    """Each (verifiers, records, width)."""
    embedding: Floats
    """(records, features), with no features unless SUDO asks for an embedding."""
    verifier_embedding: Floats
    """(records, features), of the first verifier that offers one."""


class Ensemble:
    def __init__(self, manifest: Manifest, read: Callable[[str], bytes]) -> None:
        self._names = [output.name for output in manifest.outputs]
        self._embedding = manifest.sudo.embedding if manifest.sudo else None
        models = [Model(read(spec.file), spec, manifest.outputs) for spec in manifest.models]
        self.certified = None if manifest.closed else models.pop(0)
        self.verifiers = models

    def ask(self, inputs: Inputs, certified: list[Floats] | None = None) -> Answers:
        """Give the `certified` answers where they are known already. A closed model's must be."""
        embedding: Floats = np.empty((records.count(inputs), 0))
        verifier_embedding, opinions = embedding, []
        if self.certified and (certified is None or self._embedding):
            by_name, embedding = self.certified.predict(inputs, self._embedding)
            certified = certified or [by_name[name] for name in self._names]
        assert certified is not None
        for verifier in self.verifiers:
            wanted = EMBEDDING in verifier.tensors and not verifier_embedding.shape[1]
            opinion, embedded = verifier.predict(inputs, EMBEDDING if wanted else None)
            verifier_embedding = embedded if wanted else verifier_embedding
            opinions.append(opinion)
        verifiers = [np.array([opinion[name] for opinion in opinions]) for name in self._names]
        return Answers(certified, verifiers, embedding, verifier_embedding)

    def ask_each(self, inputs: Inputs) -> list[Floats]:
        """Per output, (models, records, width), in the order of `Manifest.models`."""
        answers = [model(inputs) for model in filter(None, (self.certified, *self.verifiers))]
        return [np.array([each[name] for each in answers]) for name in self._names]
