"""What the clinical application embeds."""

from nightround_client.monitor import Monitor, Session
from nightround_client.operator_socket import Reply

__all__ = ["Monitor", "Reply", "Session"]
