"""Runs the commands of the walk-throughs and of the ML engineer's page, as they are written."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PATIENCE = 400  # seconds for a script, on a busy machine
# `status` reports the level in its exit status. Any other failure ends the script.
STRICT = """trap '[[ $BASH_COMMAND == "nightround status"* ]] || exit 1' ERR\n"""

pytestmark = pytest.mark.timeout(3 * PATIENCE)


def script_of(page):
    """Its shell blocks in order. A TOML block is the recipe as the reader has edited it."""
    blocks = re.findall(r"^```(sh|toml)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return "".join(
        text if kind == "sh" else f"cat > recipe.toml <<'END'\n{text}END\n" for kind, text in blocks
    )


def run(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with (folder / "transcript").open("w") as transcript:
        shell = subprocess.Popen(
            ["bash", "-c", f"{STRICT}{script}wait"],
            cwd=folder,
            env={**os.environ, "PATH": path},
            stdout=transcript,
            stderr=transcript,
            start_new_session=True,
        )
    try:
        with suppress(subprocess.TimeoutExpired):
            shell.wait(PATIENCE)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    text = (folder / "transcript").read_text()
    assert shell.wait() == 0, text
    return text


@pytest.fixture
def examples(tmp_path_factory):
    def made_by_a_run(folder, names):
        return [
            name for name in names if Path(folder).name != "examples" and name not in ("make.py", "README.md")
        ]

    return shutil.copytree(
        ROOT / "examples", tmp_path_factory.mktemp("walk") / "examples", ignore=made_by_a_run
    )


def walk_through(folder, device, suspect, in_report=None):
    said = run(script_of(folder / "README.md"), folder)

    assert "will not build" not in said
    assert re.search(r"^other-\S+: OK,", said, re.MULTILINE), said
    screen = re.search(rf"NIGHTROUND +device {device} .* ALERT\n(.*?)WRITE THIS DOWN", said, re.DOTALL)
    assert screen, said
    assert suspect in screen[1]
    report = (folder / "fleet.html").read_text()
    assert all(word in report for word in (str(device), "ALERT", in_report or suspect))


def test_the_gait_walkthrough(examples):
    walk_through(examples / "gait", 2001, "gyroscope")


def test_the_image_walkthrough(examples):
    walk_through(examples / "image", 3001, "brighter", in_report="above its usual range")


def test_the_table_walkthrough_and_the_ml_engineers_page(examples):
    folder = examples / "table"
    walk_through(folder, 1042, "temp")

    done = script_of(folder / "README.md").splitlines()
    rest = [line for line in script_of(ROOT / "docs/ml-engineer.md").splitlines() if line not in done]
    # A kit needs a package index, so make only says what it would do.
    said = run("\n".join([f'make() {{ command make --dry-run -C "{ROOT}" "$@"; }}', *rest, ""]), folder)
    assert all(words in said for words in ("other-ward.csv: OK", "ERM", "deploy.make_kit")), said
    assert "temp" in (folder / "stress.html").read_text()
    assert (folder / "sudo.png").read_bytes().startswith(b"\x89PNG")
