"""Nightround: all that runs on the device."""
