"""The listening sockets: those that systemd passes in, or else our own."""

import grp
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from nightround.errors import NightroundError
from nightround.service.host.systemd import passed_sockets
from nightround.service.settings import Settings
from nightround.store.folder import make_public_folder
from nightround_client.protocol import OPERATOR_SUFFIX, OUTCOMES_SUFFIX

QUEUED_CONNECTIONS = 4096  # a burst of sessions waits here while the daemon writes to its disk
MAX_PATH_BYTES = 107  # Linux's sun_path


class ControlSockets(NamedTuple):
    operator: socket.socket
    outcomes: socket.socket
    """For the application's group, which may send outcomes but not acknowledge."""


@contextmanager
def listening(settings: Settings) -> Iterator[tuple[socket.socket, ControlSockets]]:
    """The application's socket, and those that reply."""
    passed = passed_sockets()
    longest = MAX_PATH_BYTES - max(len(OPERATOR_SUFFIX), len(OUTCOMES_SUFFIX))
    if len(os.fsencode(settings.socket)) > longest:
        raise NightroundError(
            f"{settings.socket} is too long a path for a socket. Choose one of at most {longest} characters."
        )
    with ExitStack() as stack:

        def listener(name: str, suffix: str, kind: socket.SocketKind, group: str | None) -> socket.socket:
            found = passed.get(name) or stack.enter_context(
                _own(Path(f"{settings.socket}{suffix}"), kind, group)
            )
            found.setblocking(False)
            return found

        application = listener("application", "", socket.SOCK_SEQPACKET, settings.application_group)
        operator = listener("operator", OPERATOR_SUFFIX, socket.SOCK_STREAM, settings.operator_group)
        outcomes = listener("outcomes", OUTCOMES_SUFFIX, socket.SOCK_STREAM, settings.application_group)
        yield application, ControlSockets(operator, outcomes)


@contextmanager
def _own(path: Path, kind: socket.SocketKind, group: str | None) -> Iterator[socket.socket]:
    make_public_folder(path.parent)
    _remove_stale(path, kind)
    with socket.socket(socket.AF_UNIX, kind) as listener:
        listener.bind(str(path))
        try:
            _admit(path, group)  # before listening, so that nobody else gets in first
            listener.listen(QUEUED_CONNECTIONS)
            yield listener
        finally:
            path.unlink(missing_ok=True)


def _remove_stale(path: Path, kind: socket.SocketKind) -> None:
    if not path.exists():
        return
    if not path.is_socket():
        raise NightroundError(f"{path} exists and is not a socket. Choose another path for the socket.")
    with socket.socket(socket.AF_UNIX, kind | socket.SOCK_NONBLOCK) as probe:
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            path.unlink()
            return
        except BlockingIOError:
            pass
    raise NightroundError(f"Another daemon is listening on {path}. Stop it, or choose another socket.")


def _admit(path: Path, group: str | None) -> None:
    """Without a group, only the daemon's own user may connect."""
    if group:
        try:
            os.chown(path, -1, grp.getgrnam(group).gr_gid)
        except KeyError:
            raise NightroundError(
                f"There is no group {group!r}. Create it, or correct the settings."
            ) from None
        except PermissionError:
            raise NightroundError(
                f"The daemon cannot give {path} to the group {group!r}. Add its user to that group."
            ) from None
    path.chmod(0o660 if group else 0o600)
