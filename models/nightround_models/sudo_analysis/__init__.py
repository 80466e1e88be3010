"""What is behind `nightround sudo`: the study of a file, and its text, JSON and plot."""
