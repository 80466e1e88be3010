"""Reads data files of every kind: their inputs, labels, answers and identifiers."""
