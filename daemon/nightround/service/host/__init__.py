"""What the daemon needs from Linux and systemd."""
