"""Keeps a process's memory, which holds patients' data, out of swap and core dumps."""

import ctypes
import gc
import mmap
import os
import re
import resource
import signal
from pathlib import Path

from nightround.errors import NightroundError

SWAPS = Path("/proc/swaps")
BLOCK_DEVICES = Path("/sys/block")
OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")

ROOM_TO_GROW = 512 << 20
LARGE_BLOCK_BYTES = 16 << 10

PR_SET_PDEATHSIG = 1
PR_SET_DUMPABLE = 4
M_MMAP_THRESHOLD = -3
MCL_CURRENT, MCL_FUTURE, MCL_ONFAULT = 1, 2, 4

_libc = ctypes.CDLL(None, use_errno=True)


def forbid_dumps() -> None:
    """A limit on core size is not enough: the kernel ignores it when cores are piped to a handler."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _prctl(PR_SET_DUMPABLE, 0)


def die_with_parent() -> None:
    _prctl(PR_SET_PDEATHSIG, signal.SIGKILL)


def lock_memory() -> bool:
    """Lock each page as it is first touched, and say whether the system allowed it."""
    _, most = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (most, most))
    if _libc.mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) != 0:
        return False
    try:
        mmap.mmap(-1, ROOM_TO_GROW, mmap.MAP_PRIVATE, mmap.PROT_READ).close()
    except OSError:  # under so low a limit, the lock would later make allocations fail
        _libc.munlockall()
        return False
    return True


def map_large_blocks() -> None:
    """Gives each a mapping that goes when it is freed: glibc cannot return a hole in a locked heap."""
    if configure := getattr(_libc, "mallopt", None):
        configure(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES)


def give_back() -> None:
    """Returns freed memory to the system, which Python and glibc would keep for the next backlog."""
    gc.collect()  # also empties the free lists, whose scattered objects pin whole arenas
    if trim := getattr(_libc, "malloc_trim", None):
        trim(0)


def swaps_to_disk(swaps: Path, block_devices: Path) -> bool:
    """zram is RAM, unless it has been given a disk to write back to."""

    def is_ram(area: str) -> bool:
        if not re.fullmatch(r"/dev/zram\d+", area):
            return False
        backing = block_devices / Path(area).name / "backing_dev"
        return backing.read_text().strip() == "none" if backing.exists() else backing.parent.exists()

    lines = swaps.read_text().splitlines()[1:] if swaps.exists() else []  # the first is a header
    return not all(is_ram(line.split()[0]) for line in lines)


def can_swap() -> bool:
    """Whether memory of this process that is not locked could be written to a disk."""
    if not swaps_to_disk(SWAPS, BLOCK_DEVICES):
        return False
    return not any(limit.exists() and limit.read_text().strip() == "0" for limit in _swap_limits())


def refuse_swap(*, locked: bool, public_data: bool) -> None:
    if not (locked or public_data) and can_swap():
        raise NightroundError(
            "Patients' data could be swapped to disk, because this machine has swap and the daemon may not "
            "lock its memory. Allow locking (LimitMEMLOCK=infinity under systemd, or `ulimit -l unlimited`), "
            "or turn swap off (`swapoff -a`). To try Nightround on public data only, pass --public-data."
        )


def _swap_limits() -> list[Path]:
    """Those of this process's cgroup (version 2) and of each one above it."""
    lines = OWN_CGROUPS.read_text().splitlines()
    own = [Path(line.removeprefix("0::/")) for line in lines if line.startswith("0::/")]
    return [CGROUP_ROOT / group / "memory.swap.max" for path in own for group in (path, *path.parents)]


def _prctl(option: int, value: int) -> None:
    if _libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
