"""Times `record` in both clients beside a plain copy of the same bytes: python -m benchmarks.client

The daemon is frozen during each session, so that any waiting would show, and reads in between. Times are the
calling thread's CPU time. The plain copy goes into a buffer that was used before.
"""

import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from nightround_client import Monitor, protocol

CASES = {
    "20 features": (20, 2000),
    "600 kB": (150_000, 300),
    "6 MB": (1_500_000, 60),
    "50 MB": (12_500_000, 20),
}
"""Floats in a record, and sessions."""
HERE = Path(__file__).parent


def time_python(path, floats):
    """For each session, seconds in a plain copy, in `record`, and in opening plus closing."""
    x, output, clock = np.ones(floats, np.float32), np.float32([0.25, 0.75]), time.thread_time
    monitor, copy = Monitor(path), x.copy()
    while True:
        started = clock()
        session = monitor.session(group="F")
        opened = clock()
        np.copyto(copy, x)
        copied = clock()
        session.record(x, output)
        recorded = clock()
        session.close()
        assert monitor.dropped == 0
        yield copied - opened, recorded - copied, clock() - recorded + opened - started


def time_c(path, floats):
    program = path.with_name("client")
    subprocess.run(
        ["cc", "-O2", "-pthread", f"-I{HERE.parent}/client", HERE / "client.c", "-o", program], check=True
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([program, path, str(floats)], **pipes) as application:
        while True:
            print(file=application.stdin, flush=True)
            yield tuple(map(float, application.stdout.readline().split()))


def read_and_erase(daemon):
    """As the real daemon does, which leaves the client's memory file in its cache and not the client's."""
    with daemon.accept()[0] as connection:
        connection.recv(protocol.MAX_PACKET_BYTES)
        for file in socket.recv_fds(connection, protocol.MAX_PACKET_BYTES, 1)[1]:
            os.pwrite(file, bytes(len(os.pread(file, protocol.MAX_BODY_BYTES >> 4, 0))), 0)
            os.close(file)


def measure(client, floats, sessions):
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as daemon,
    ):
        daemon.bind(f"{folder}/app.sock")
        daemon.listen()
        seconds = []
        for _, timed in zip(range(sessions), client(Path(folder, "app.sock"), floats), strict=False):
            seconds.append(timed)
            read_and_erase(daemon)
    return np.array(seconds)


def main():
    print("| Client | Record | `record` | Times a plain copy | The first `record` | Open and close |")
    print("| --- " * 6 + "|")
    for language, client in (("Python", time_python), ("C", time_c)):
        for name, (floats, sessions) in CASES.items():
            times = 1000 * measure(client, floats, sessions)
            copy, record, around = np.median(times[2:], axis=0)
            ratio = f"{record / copy:.1f}" if floats > 1000 else ""
            cells = [f"{record:.3f} ms", ratio, f"{times[0, 1]:.2f} ms", f"{around:.3f} ms"]
            print(f"| {language} | {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
