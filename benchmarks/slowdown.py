"""How much a two-thread clinical inference is slowed while a backlog waits: python -m benchmarks.slowdown

The conditions take turns, in a random order each round, so that a drifting machine favours none.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np

from benchmarks.daemon_workload import image_workload
from nightround.bundle.runtime import onnxruntime
from tests.support.daemon import Daemon

ROUNDS = 150
INFERENCES = 4  # in a session
PARTS = ("The first inference", "The later ones", "All inferences", "The visit, with the client's calls")
BETWEEN_SESSIONS = 0.05  # seconds, in which the worker takes up the backlog again


def measure(folder):
    bundle, (x, outputs, _) = image_workload(folder)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    clinical = onnxruntime.InferenceSession(folder / "verifier.onnx", options, ["CPUExecutionProvider"])
    busy_loop = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    busy_loop.send_signal(signal.SIGSTOP)

    def visit(session):
        time.sleep(BETWEEN_SESSIONS)
        started = time.perf_counter()
        with session() as opened:
            ends = [time.perf_counter()]
            for _ in range(INFERENCES):
                clinical.run(None, {"x": x[:1]})
                ends.append(time.perf_counter())
            if opened:
                opened.record(x[0], outputs[0])
        return [ends[1] - ends[0], ends[-1] - ends[1], ends[-1] - ends[0], time.perf_counter() - started]

    try:
        with Daemon(bundle.folder, folder, idle_after=0, worker_nice=10) as daemon:
            daemon.send(x, outputs)

            def alone():
                with daemon.monitor.busy(), _frozen(daemon):
                    return visit(nullcontext)

            def monitored():
                while daemon.status()["sessions"]["waiting"] < 10:
                    daemon.send(x[:30], outputs[:30])
                    time.sleep(2)
                return visit(daemon.monitor.session)

            def beside_a_process():
                busy_loop.send_signal(signal.SIGCONT)
                seconds = alone()
                busy_loop.send_signal(signal.SIGSTOP)
                return seconds

            conditions, rng = [alone, monitored, beside_a_process], np.random.default_rng(0)
            seconds = np.zeros((ROUNDS, len(conditions), len(PARTS)))
            for row in seconds:
                for index in rng.permutation(len(conditions)):
                    row[index] = conditions[index]()
    finally:
        busy_loop.kill()
    return seconds


@contextmanager
def _frozen(daemon):
    time.sleep(0.02)  # it stops its worker first
    os.kill(daemon.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(daemon.pid, signal.SIGCONT)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        seconds = measure(Path(scratch))
    resampled = np.random.default_rng(0).integers(ROUNDS, size=(2000, ROUNDS))
    for part, (alone, *others) in zip(PARTS, seconds.T, strict=True):
        print(f"{part}: {np.median(alone) * 1000:.1f} ms alone")
        for name, beside in zip(("Nightround", "an ordinary background process"), others, strict=True):
            extra = beside / alone - 1
            low, high = np.percentile(np.median(extra[resampled], axis=1), [5, 95])
            print(f"  beside {name}: {np.median(extra):+.1%} (90% interval {low:+.1%} to {high:+.1%})")
