"""What a whole process costs."""

import json
import statistics
import subprocess
import sys
from typing import NamedTuple

# A child's peak memory starts at its parent's, so a small process in between does the measuring.
METER = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6]))
sys.exit(done.stderr if done.returncode else 0)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:6.2f} s, {self.cpu_seconds:6.2f} s of CPU, {self.megabytes:5.0f} MB"


def cost(*command, repeats=1):
    """The median of each figure."""
    line = [sys.executable, "-I", "-S", "-c", METER, *map(str, command)]
    runs = [
        json.loads(subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout) for _ in range(repeats)
    ]
    return Cost(*map(statistics.median, zip(*runs, strict=True)))


def nightround(*arguments, repeats=1):
    return cost(sys.executable, "-m", "nightround", *arguments, repeats=repeats)
