"""What the verifiers of a table learn from: mixup copies of its records, and a teacher's targets."""
