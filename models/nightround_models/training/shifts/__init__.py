"""Simulated shifts: sensor faults and case mixes, under which the true error is known."""
