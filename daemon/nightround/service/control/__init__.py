"""The operator's socket and its requests."""
