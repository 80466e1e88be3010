"""The ML engineer's commands."""
