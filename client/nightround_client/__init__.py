"""What the clinical application embeds."""

from nightround_client.monitor import Monitor, Session

__all__ = ["Monitor", "Session"]
