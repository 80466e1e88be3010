"""The two protocols of the service manager: sockets that it passes in, and notices that it expects."""

import os
import socket
from contextlib import suppress

FIRST_PASSED_DESCRIPTOR = 3


def passed_sockets() -> dict[str, socket.socket]:
    """By their FileDescriptorName."""
    if os.environ.get("LISTEN_PID") != str(os.getpid()):
        return {}
    descriptors = range(FIRST_PASSED_DESCRIPTOR, FIRST_PASSED_DESCRIPTOR + int(os.environ["LISTEN_FDS"]))
    names = os.environ.get("LISTEN_FDNAMES", "").split(":")
    return {name: socket.socket(fileno=each) for name, each in zip(names, descriptors, strict=False)}


def notify(notice: str) -> None:
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    if address.startswith("@"):
        address = "\0" + address[1:]
    with (
        suppress(OSError),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as manager,
    ):
        manager.sendto(notice.encode(), address)


def watchdog_seconds() -> float:
    return int(os.environ["WATCHDOG_USEC"]) / 1e6 if "WATCHDOG_USEC" in os.environ else float("inf")
