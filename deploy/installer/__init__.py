"""Runs on the device, from the kit, as root. It may use only the standard library."""


class InstallerError(Exception):
    """Names a cause and the next step, for the technician."""
