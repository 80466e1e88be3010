"""Moving to `nightround_models.replaying`."""

from nightround_models.replaying import Replayed, replay_scored, session_groups
from nightround_models.replaying import replay_dataset as replay

__all__ = ["Replayed", "replay", "replay_scored", "session_groups"]
