"""Sessions in, bounded scores out. On the device, this runs in the worker."""
