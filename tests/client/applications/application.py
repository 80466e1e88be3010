"""A stand-in clinical application. It obeys a command a line, and answers with its count of drops.

application.c takes the same commands, so that one suite tests both clients.
"""

import os
import signal
import sys
import threading

import numpy as np

from nightround_client import Monitor

signal.signal(signal.SIGPIPE, signal.SIG_DFL)
monitor = Monitor(sys.argv[1], memory_limit=int(sys.argv[2]))


def record(session, records, width):
    x = np.arange(width, dtype=np.float32)
    for number in range(records):
        x[0] = number
        session.record({"x": x}, np.array([0.25, 0.75]))


def sessions(count, records, width):
    for _ in range(count):
        with monitor.session(group="F") as session:
            record(session, records, width)


session = hold = None
for line in sys.stdin:
    command, *words = line.split()
    numbers = [int(word) for word in words]
    if command == "sessions":
        sessions(*numbers)
    elif command == "threads":
        threads = [threading.Thread(target=sessions, args=numbers) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    elif command == "fork":
        if not os.fork():
            record(session, 1, 4)
            session.close()
            sessions(*numbers)
            os._exit(0)
        os.wait()
    elif command == "open":
        session = monitor.session(test=bool(numbers))
    elif command == "patient":
        session = monitor.session(subject=f"MRN-{numbers[0]}", test=len(numbers) > 1)
    elif command == "patients":
        for number in range(*numbers):
            with monitor.session(subject=f"MRN-{number}") as visit:
                record(visit, 1, 1)
    elif command == "record":
        record(session, *numbers)
    elif command == "nonsense":
        session.record(None, None)
    elif command == "close":
        session.close()
    elif command == "busy":
        hold = monitor.busy()
        hold.__enter__()
    elif command == "idle":
        hold.__exit__(None, None, None)
    print(monitor.dropped, flush=True)
