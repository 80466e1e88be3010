"""Runs on the device, as root. It may use only the standard library and `nightround.signing`."""

from contextlib import suppress


class InstallerError(Exception):
    """Names a cause and the next step, for the technician."""


def say(step: str) -> None:
    with suppress(OSError):  # a closed terminal must not stop a rollback
        print(step, flush=True)
