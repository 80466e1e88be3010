"""The daemon: sockets, buffer, idleness, worker and scheduler."""
