"""Counts sessions, and writes all that the daemon keeps."""
