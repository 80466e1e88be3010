"""The state folder, which one daemon at a time may use."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nightround.errors import NightroundError

LOCK_FILE = "daemon.lock"


def make_public_folder(folder: Path) -> None:
    """Anyone may look inside. Each file there has permissions of its own."""
    for missing in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
        missing.mkdir(exist_ok=True)
        missing.chmod(0o755)


@contextmanager
def sole_use_of(state: Path) -> Iterator[None]:
    try:
        make_public_folder(state)
        lock = (state / LOCK_FILE).open("ab")
    except OSError as error:
        raise NightroundError(
            f"The daemon cannot write to {state}: {error.strerror}. Mend that, or name another --state."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise NightroundError(
                f"Another daemon is already running on {state}. Stop it first, or name another --state."
            ) from None
        yield
