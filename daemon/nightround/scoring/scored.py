"""What the worker hands to the engine: for each session, its scores or the reason for having none."""

from dataclasses import dataclass

import numpy as np

from nightround.bundle import archive
from nightround.stats.arrays import Bools, Ints
from nightround.stats.scores import Scores
from nightround.vocabulary import Cause

CAUSES = list(Cause)
VERIFIED = -1
NO_CHANNEL = -1


@dataclass(frozen=True)
class Scored:
    fate: Ints
    """Per session, `VERIFIED` or an index into `CAUSES`."""
    faulty_channel: Ints
    group: Ints
    scores: Scores | None
    """A row for each verified session, if there is any."""
    complaint: str = ""
    """What was expected and what came, for a session that had the wrong form."""

    def __len__(self) -> int:
        return len(self.fate)

    @property
    def verified(self) -> Bools:
        return np.asarray(self.fate == VERIFIED)

    def cause(self, session: int) -> Cause | None:
        return None if self.fate[session] == VERIFIED else CAUSES[self.fate[session]]

    def to_bytes(self) -> bytes:
        return archive.pack(self, compressed=False)

    @classmethod
    def from_bytes(cls, packed: bytes) -> "Scored":
        return archive.unpack(cls, packed)
