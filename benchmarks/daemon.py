"""The daemon's footprint, its speed in yielding to the clinic, and its verifiers' throughput.

    python -m benchmarks.daemon [footprint] [yielding] [throughput] [--bundle FOLDER --stream FILE.npz]

Run it on a quiet machine. `yielding` and `throughput` also run a verifier the size of ResNet-18 on images.
"""

import itertools
import os
import signal
import time
from pathlib import Path

import numpy as np

from benchmarks.daemon_workload import image_workload, run_trials
from nightround.bundle.runtime import open_session
from tests.support.daemon import Daemon, cpu_seconds, megabytes, process_status, wait_until

IDLE_SECONDS = 60
OPENINGS = 500
ROUNDS = 5
TICKS = 100  # a second of CPU time in /proc/PID/stat


def footprint(bundle, records, folder):
    with Daemon(bundle.folder, folder) as daemon:
        fresh = megabytes(daemon.pid)
        with daemon.monitor.busy():
            daemon.send(*_repeated(records, 2000))
        worker, worker_peak = daemon.wait_until(lambda: daemon.worker), 0
        while peak := megabytes(worker, "VmHWM"):
            worker_peak = peak
            time.sleep(0.002)
        daemon.settle()
        time.sleep(1)
        own_peak, before = megabytes(daemon.pid, "VmHWM"), cpu_seconds(daemon.pid)
        time.sleep(IDLE_SECONDS)
        share = (cpu_seconds(daemon.pid) - before) / IDLE_SECONDS
        print(f"Resident when idle: {fresh:.1f} MB at first, {megabytes(daemon.pid):.1f} MB after a backlog")
        print(f"Peak: {own_peak + worker_peak:.0f} MB (daemon {own_peak:.0f}, worker {worker_peak:.0f})")
        print(f"CPU when idle: {share:.3%} of a core")
        for name, clock in (("elapsed", time.perf_counter), ("CPU", lambda: sum(os.times()[2:4]))):
            timings = [_timed(lambda: daemon.cli("status"), clock) for _ in range(11)]
            print(f"`status`, whole process, {name}: median {np.median(timings):.2f} s")


def yielding(_bundle, _records, folder):
    bundle, records = image_workload(folder)
    signalled, stopped = [], []
    with Daemon(bundle.folder, folder, idle_after=0, worker_nice=10) as daemon:
        for number in range(OPENINGS):
            if number % 100 == 0:
                with daemon.monitor.busy():
                    daemon.send(*_repeated(records, 100))
                time.sleep(1)
            worker = wait_until(lambda: _running(daemon.worker))
            time.sleep(np.random.default_rng(number).uniform(0, 0.01))
            opened = time.perf_counter()
            with daemon.monitor.session(test=True):
                signalled.append(_seconds_until(_told_to_stop, worker, opened))
                stopped.append(_seconds_until(_stopped, worker, opened))
        with daemon.monitor.session(test=True):
            _seconds_until(_stopped, worker, 0)
            time.sleep(2)
            spent = _timed(lambda: time.sleep(10), lambda: cpu_seconds(worker) + cpu_seconds(daemon.pid))
    for name, times in (("SIGSTOP is delivered", signalled), ("the worker has stopped", stopped)):
        median, p99 = np.percentile(times, [50, 99]) * 1000
        print(f"Session opens until {name}: median {median:.2f} ms, p99 {p99:.2f} ms")
    print(f"CPU of both processes during a session, with a backlog: {spent / 10:.3%} of a core")


def throughput(bundle, records, folder):
    """Both sides run the certified model and every verifier, in CPU time, without start-up."""
    _compare_throughput(bundle, _repeated(records, 5000), folder / "given")
    bundle, records = image_workload(folder)
    _compare_throughput(bundle, _repeated(records, 120), folder / "image")


def _compare_throughput(bundle, records, folder):
    x, manifest = records[0], bundle.manifest
    specs = [manifest.certified, *manifest.verifiers]
    models = [(open_session(bundle.read(spec.file)), *spec.inputs) for spec in specs]

    def bare(size):
        for start, (model, name) in itertools.product(range(0, len(x), size), models):
            model.run(None, {name: x[start : start + size]})

    sizes = [size for size in (1, 8, 64, 1024) if size * x[0].nbytes < 16e6 and len(x) / size < 3000]
    best = min(sizes, key=lambda size: _timed(lambda: bare(size), time.process_time))
    rounds = []
    with Daemon(bundle.folder, folder, memory_budget_mb=1024) as daemon:
        for _ in range(ROUNDS):  # in turns, so that both meet the same noise
            start, whole = (_drain(daemon, _repeated(records, count)) for count in (1, len(x) + 1))
            rounds.append((start, whole - start, _timed(lambda: bare(best), time.process_time)))
    start, ours, theirs = np.median(rounds, axis=0)
    print(
        f"{manifest.name}: {len(x) / ours:,.1f} sessions a second, {theirs / ours:.0%} of bare onnxruntime's "
        f"{len(x) / theirs:,.1f}; starting a worker takes {start:.2f} s"
    )


def _drain(daemon, records):
    def both():
        ended_children = Path(f"/proc/{daemon.pid}/stat").read_text().rpartition(")")[2].split()[13:15]
        return cpu_seconds(daemon.pid) + sum(map(int, ended_children)) / TICKS

    with daemon.monitor.busy():
        daemon.send(*records)
        before = both()
    assert not daemon.settle()["sessions"]["dropped"]
    wait_until(lambda: daemon.worker is None)
    return both() - before


def _repeated(records, count):
    rows = np.resize(np.arange(len(records[0])), count)
    return [each[rows] for each in records]


def _timed(action, clock):
    before = clock()
    action()
    return clock() - before


def _running(worker):
    return worker if process_status(worker).get("State", "").startswith("R") else None


def _stopped(status):
    return status["State"].startswith("T")


def _told_to_stop(status):
    """From here it runs no more of its own code, though on a busy machine it waits for a core to stop on."""
    return _stopped(status) or int(status["ShdPnd"], 16) >> (signal.SIGSTOP - 1) & 1


def _seconds_until(condition, worker, since):
    while not condition(process_status(worker)):
        time.sleep(50e-6)
    return time.perf_counter() - since


if __name__ == "__main__":
    run_trials([footprint, yielding, throughput], __doc__)
