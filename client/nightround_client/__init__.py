"""What the clinical application embeds."""

from nightround_client.monitor import Monitor, Session
from nightround_client.operator_socket import send_outcomes

__all__ = ["Monitor", "Session", "send_outcomes"]
