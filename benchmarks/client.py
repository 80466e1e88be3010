"""Times the Python client's calls against a daemon that is frozen, so that any waiting would show.

Run on a quiet machine: python benchmarks/client.py
"""

import socket
import tempfile
import time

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


def time_sessions(floats: int, records: int, sessions: int) -> tuple[list[float], list[float]]:
    """Seconds in each `record`, and in opening plus closing each session."""
    x, output = np.ones(floats, np.float32), np.array([0.25, 0.75], np.float32)
    recording, framing = [], []
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as daemon,
    ):
        daemon.bind(f"{folder}/app.sock")
        daemon.listen()
        monitor = Monitor(f"{folder}/app.sock", memory_limit=protocol.MAX_BODY_BYTES)
        for _ in range(sessions):
            opened = time.perf_counter()
            with monitor.session(group="F") as session:
                for _ in range(records):
                    started = time.perf_counter()
                    session.record(x, output)
                    recording.append(time.perf_counter() - started)
            framing.append(time.perf_counter() - opened - sum(recording[-records:]))
            with daemon.accept()[0] as connection:  # thaw between sessions, so that none is dropped
                while connection.recv(protocol.MAX_PACKET_BYTES):
                    pass
        assert monitor.dropped == 0
    return recording, framing


def main() -> None:
    print(f"{'milliseconds':<30}{'record median':>15}{'p99':>10}{'open+close median':>20}{'p99':>10}")
    for name, *case in CASES:
        recording, framing = (1000 * np.quantile(seconds, [0.5, 0.99]) for seconds in time_sessions(*case))
        print(f"{name:<30}{recording[0]:>15.3f}{recording[1]:>10.3f}{framing[0]:>20.3f}{framing[1]:>10.3f}")


if __name__ == "__main__":
    main()
