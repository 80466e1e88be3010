"""The two listening sockets: those that systemd passes in, or else our own."""

import grp
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nightround.errors import NightroundError
from nightround.service.host.systemd import passed_sockets
from nightround.service.settings import Settings
from nightround.store.folder import make_public_folder
from nightround_client.protocol import OPERATOR_SUFFIX

QUEUED_CONNECTIONS = 4096  # a burst of sessions waits here while the daemon writes to its disk
MAX_PATH_BYTES = 107  # Linux's sun_path


@contextmanager
def listening(settings: Settings) -> Iterator[tuple[socket.socket, socket.socket]]:
    """The application's socket and the operator's."""
    passed = passed_sockets()
    if len(os.fsencode(f"{settings.socket}{OPERATOR_SUFFIX}")) > MAX_PATH_BYTES:
        raise NightroundError(
            f"{settings.socket} is too long a path for a socket. "
            f"Choose one of at most {MAX_PATH_BYTES - len(OPERATOR_SUFFIX)} characters."
        )
    with ExitStack() as stack:
        application = passed.get("application") or stack.enter_context(
            _own(settings.socket, socket.SOCK_SEQPACKET, settings.application_group)
        )
        operator = passed.get("operator") or stack.enter_context(
            _own(Path(f"{settings.socket}{OPERATOR_SUFFIX}"), socket.SOCK_STREAM, settings.operator_group)
        )
        application.setblocking(False)
        operator.setblocking(False)
        yield application, operator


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
