"""The worker process that runs the models, and its supervisor."""
