"""Makes the kit that installs Nightround on a device with no network."""
