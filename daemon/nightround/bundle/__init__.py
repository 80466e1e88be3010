"""The bundle: a certified model, its verifiers and what is known of the reference."""
