"""What a model learns from."""

from dataclasses import dataclass

from nightround.stats.arrays import Floats
from nightround_models.training.heads import Heads


@dataclass(frozen=True)
class TrainingSet:
    heads: Heads
    features: Floats
    targets: Floats

    def __len__(self) -> int:
        return len(self.features)
