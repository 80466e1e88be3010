"""Times the Python client's calls against a daemon that is frozen, so that any waiting would show.

Run on a quiet machine: python benchmarks/client.py
On a busy one, --cpu leaves out the time that other programs took.
"""

import socket
import sys
import tempfile
import time
from collections import defaultdict

import numpy as np

from nightround_client import Monitor, protocol

CASES = [  # name, floats in a record, records in a session, sessions
    ("20 features", 20, 1, 5000),
    ("20 features, 1,000 a session", 20, 1000, 10),
    ("600 kB", 150_000, 1, 300),
    ("6 MB", 1_500_000, 1, 50),
    ("50 MB", 12_500_000, 1, 15),
    ("500 MB", 125_000_000, 1, 3),
]
clock = time.thread_time if "--cpu" in sys.argv else time.perf_counter


def time_sessions(floats: int, records: int, sessions: int) -> dict[str, list[float]]:
    """Seconds in each `record`, and in opening plus closing each session."""
    x, output = np.ones(floats, np.float32), np.array([0.25, 0.75], np.float32)
    seconds = defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as daemon,
    ):
        daemon.bind(f"{folder}/app.sock")
        daemon.listen()
        monitor = Monitor(f"{folder}/app.sock", memory_limit=protocol.MAX_BODY_BYTES)
        for _ in range(sessions):
            opening = clock()
            with monitor.session(group="F") as session:
                opened = clock()
                for _ in range(records):
                    started = clock()
                    session.record(x, output)
                    seconds["record"].append(clock() - started)
                closing = clock()
            seconds["open and close"].append(clock() - closing + opened - opening)
            with daemon.accept()[0] as connection:  # thaw between sessions, so that none is dropped
                while connection.recv(protocol.MAX_PACKET_BYTES):
                    pass
        assert monitor.dropped == 0
    return seconds


def main() -> None:
    print("| Record | `record`, median | p99 | Open and close, median | p99 |\n" + "| --- " * 5 + "|")
    for name, *case in CASES:
        figures = [np.quantile(each, [0.5, 0.99]) for each in time_sessions(*case).values()]
        print(f"| {name} |", " | ".join(f"{1000 * each:.3f} ms" for each in np.concatenate(figures)), "|")


if __name__ == "__main__":
    main()
