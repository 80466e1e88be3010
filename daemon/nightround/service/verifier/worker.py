"""The daemon's hold on its worker process. Nothing here waits for the worker."""

import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from nightround.bundle.load import Bundle
from nightround.service.host import memory, scheduling
from nightround.service.ingest import wire
from nightround.service.ingest.backlog import Waiting
from nightround.service.settings import Settings

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
SECONDS_TO_LOAD = 120  # at least
SEND_BYTES = 4 << 20  # or as much as the kernel allows: the worker is stopped for each refill
READ_BYTES = 256 << 10
FIRST_TO_GO = "1000"  # when memory runs out, the kernel should end the worker, never the application


class WorkerLostError(Exception):
    """The worker has ended or hangs. The text says how, and nothing of what it held."""


class Worker:
    """It runs only inside `running`, and is stopped by SIGSTOP at all other times."""

    def __init__(self, bundle: Bundle, settings: Settings, *, self_test: bool) -> None:
        self.ready = False
        self.has_batch = False
        self.seconds_on_task = 0.0
        """Time spent stopped does not count."""
        self._timeout = settings.worker_timeout
        self._unsent: deque[memoryview] = deque()
        self._received = bytearray()

        command = [sys.executable, "-P", "-m", "nightround.service.verifier.worker_main"]
        command += [str(bundle.folder), bundle.checksum]
        command += ["self-test"] * self_test + ["public-data"] * settings.public_data
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BYTES)
        with theirs:
            self._process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                preexec_fn=_tie_to_daemon,  # safe, because the daemon has one thread
            )
        self.hold()
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, self._process.pid, settings.worker_nice)
        with suppress(OSError):
            Path(f"/proc/{self._process.pid}/oom_score_adj").write_text(FIRST_TO_GO)

    @property
    def awaited(self) -> tuple[int, int]:
        """The descriptor and the events that `exchange` can act on."""
        return self._socket.fileno(), select.POLLIN | (select.POLLOUT if self._unsent else 0)

    @property
    def _patience(self) -> float:
        return self._timeout if self.ready else max(self._timeout, SECONDS_TO_LOAD)

    @property
    def seconds_left(self) -> float:
        return self._patience - self.seconds_on_task

    @contextmanager
    def running(self) -> Iterator[None]:
        started = time.monotonic()
        scheduling.preempt_on_waking(True)
        self._signal(signal.SIGCONT)
        try:
            yield
        finally:
            self.hold()
            scheduling.preempt_on_waking(False)
            self.seconds_on_task += time.monotonic() - started

    def hold(self) -> None:
        self._signal(signal.SIGSTOP)

    def give(self, batch: Sequence[Waiting]) -> None:
        self._unsent.extend(map(memoryview, wire.encode_batch(batch)))
        self.has_batch = True
        self.seconds_on_task = 0.0

    def exchange(self) -> bytes | None:
        """Move what bytes can be moved, and return the worker's answer once it is whole."""
        try:
            self._send()
            self._receive()
        except ConnectionError:
            raise WorkerLostError(self._ending()) from None
        answer = wire.whole_frame(self._received)
        if answer is not None:
            self._received.clear()
            self.has_batch = False
        elif self.seconds_left <= 0:
            raise WorkerLostError(f"it gave no answer in {self._patience:g} s")
        return answer

    def end(self) -> None:
        """Ending the process is what rids memory of the models' copies of the inputs."""
        self._process.kill()
        self._process.wait()
        self._socket.close()

    def _send(self) -> None:
        with suppress(BlockingIOError):
            while self._unsent:
                self._unsent[0] = self._unsent[0][self._socket.send(self._unsent[0]) :]
                if not self._unsent[0]:
                    self._unsent.popleft()

    def _receive(self) -> None:
        with suppress(BlockingIOError):
            if not (piece := self._socket.recv(READ_BYTES)):
                raise ConnectionResetError
            self._received += piece

    def _ending(self) -> str:
        self.end()
        status = self._process.returncode
        return f"it ended with signal {-status}" if status < 0 else f"it ended with status {status}"

    def _signal(self, number: int) -> None:
        os.kill(self._process.pid, number)  # the number stays ours until `end` has waited for it


def _tie_to_daemon() -> None:
    """Runs before exec: a worker that was stopped before it could arrange this would outlive the daemon."""
    memory.die_with_parent()
    for number in STOP_SIGNALS:  # sent to both processes, and the daemon's to act on
        signal.signal(number, signal.SIG_IGN)
