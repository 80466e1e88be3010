"""The scores of single sessions. Those of patients exist in RAM only, on their way into a pool."""

from dataclasses import dataclass, field

import numpy as np

from nightround.stats.arrays import Array, Floats, Ints
from nightround.stats.sessions import session_means


@dataclass(frozen=True)
class Scores:
    """Every array has a row per session (or per record, before `by_session`), and is bounded."""

    risk: Floats
    """Per metric, the expected loss."""
    at_risk: Floats
    """Per metric, the chance that it applies: 1 for the error, that of being ill for sensitivity."""
    divergence: Floats
    disagreement: Floats
    """Per output, whether the verifiers would have decided differently."""
    unfamiliar: Floats
    mismatch: Floats
    channel_stats: Floats
    """(3, channels), standardised."""
    sudo: Floats
    """(3, ranges): weight, discrepancy and squared discrepancy in each range of probability."""
    answers: Floats = field(default_factory=lambda: np.empty(0))
    """Whether the model gave each of the answers that `predictions` counts."""
    metric_fields: Floats = field(default_factory=lambda: np.empty(0))
    """What any metric adds up beyond `risk` and `at_risk`, side by side."""

    def __post_init__(self) -> None:
        for name in ("answers", "metric_fields"):  # a bundle of format 1 has neither
            if getattr(self, name).ndim == 1:
                object.__setattr__(self, name, np.empty((len(self), 0)))

    def __len__(self) -> int:
        return len(self.risk)

    def __getitem__(self, rows: Array | slice) -> "Scores":
        return Scores(**{name: values[rows] for name, values in vars(self).items()})

    def by_session(self, session: Ints) -> "Scores":
        """The mean over each session's records, so that a session counts once. Ordered by session."""
        if (np.diff(session) > 0).all():
            return self
        return Scores(**{name: session_means(values, session) for name, values in vars(self).items()})
