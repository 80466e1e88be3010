"""Late outcomes: true labels that arrive after their sessions."""
