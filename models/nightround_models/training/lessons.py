"""What a verifier learns from: streams of features, with the answers it should give."""

from dataclasses import dataclass

import numpy as np

from nightround.stats.arrays import Floats, Ints
from nightround_models.training.heads import Heads


@dataclass(frozen=True)
class Lessons:
    """Every array is (streams, records, columns)."""

    heads: Heads
    features: Floats
    targets: Floats
    decisions: Floats | None = None
    """The certified model's, where the verifier is also to imply the right error for each stream."""
    bias_weight: float = 0.0

    def __len__(self) -> int:
        return len(self.features)

    @property
    def stream_size(self) -> int:
        return int(self.features.shape[1])

    def rows(self, streams: Ints) -> Floats:
        return self.features[streams].reshape(-1, self.features.shape[-1])

    def gradient(self, scores: Floats, streams: Ints) -> Floats:
        """Of the loss, by score, for the `rows` of these streams."""
        targets = self.targets[streams]
        predictions = self.heads.predict(scores).reshape(targets.shape)
        gradient = np.clip(predictions - targets, -1, 1)
        if self.decisions is not None and self.bias_weight:
            gradient += self.bias_weight * self.heads.bias_gradient(
                predictions, targets, self.decisions[streams]
            )
        return np.asarray(gradient.reshape(scores.shape))
