"""Chooses among verifiers, fits the error estimate to them, and says how well they serve."""
