"""Drives either of the stand-in applications."""

import resource
import subprocess
from pathlib import Path

MEMORY_LIMIT = 16 << 20
LARGE = 150_000  # floats in a record of 600 kB


class Application:
    def __init__(self, command):
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def do(self, *commands):
        """Returns the client's count of dropped sessions."""
        for command in commands:
            print(command, file=self.process.stdin, flush=True)
            answer = self.process.stdout.readline()
            assert answer, f"the application ended with {self.process.wait()}"
        return int(answer)

    def footprint(self):
        """Resident bytes and open descriptors."""
        folder = Path(f"/proc/{self.process.pid}")
        pages = int((folder / "statm").read_text().split()[1])
        return pages * resource.getpagesize(), len(list((folder / "fd").iterdir()))

    def limit(self, kind, value):
        resource.prlimit(self.process.pid, kind, (value, resource.getrlimit(kind)[1]))
