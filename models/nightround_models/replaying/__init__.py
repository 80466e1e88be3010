"""The device's engine, driven over the maker's own data."""

from nightround_models.replaying.result import Replayed
from nightround_models.replaying.run import replay_dataset, replay_scored, session_groups

__all__ = ["Replayed", "replay_dataset", "replay_scored", "session_groups"]
