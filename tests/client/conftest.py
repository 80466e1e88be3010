import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.client.driver import MEMORY_LIMIT, Application
from tests.support.listener import Listener

HEADER_FOLDER = Path(__file__).parents[2] / "client"
APPLICATIONS = Path(__file__).parent / "applications"
STRICT = ["-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror", "-pthread"]


@pytest.fixture
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("s") / "app"  # a socket's path has at most 107 bytes


@pytest.fixture
def listen(path):
    listeners = []

    def start(**options):
        listeners.append(Listener(path, **options))
        return listeners[-1]

    yield start
    for listener in listeners:
        listener.die()


@pytest.fixture(scope="session")
def compile_application(tmp_path_factory):
    def compile_with(compiler, source, *flags):
        if not shutil.which(compiler):
            pytest.skip(f"{compiler} is not installed")
        program = tmp_path_factory.mktemp("compiled") / "application"
        command = [compiler, *STRICT, *flags, f"-I{HEADER_FOLDER}", APPLICATIONS / source, "-o", program]
        subprocess.run(command, check=True)
        return program

    return compile_with


@pytest.fixture(scope="session", params=["python", "c"])
def program(request, compile_application):
    if request.param == "c":
        return [compile_application("cc", "application.c", "-std=c99")]
    return [sys.executable, APPLICATIONS / "application.py"]


@pytest.fixture
def application(program, path):
    started = Application([*program, path, str(MEMORY_LIMIT)])
    with started.process:
        yield started
        started.process.kill()
