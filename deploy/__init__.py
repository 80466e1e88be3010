"""Makes the kit that installs Nightround on a device with no network."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
