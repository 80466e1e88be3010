"""Statistics in plain numpy: no files, no clock, nothing else of ours."""
