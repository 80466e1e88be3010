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


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    def made_by_a_run(folder, names):
        return [
            name for name in names if Path(folder).name != "examples" and name not in ("make.py", "README.md")
        ]

    return shutil.copytree(
        ROOT / "examples", tmp_path_factory.mktemp("walk") / "examples", ignore=made_by_a_run
    )


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def reach_an_alert(folder, device, suspect):
    said = run(script_of(folder / "README.md"), folder)

    assert "will not build" not in said
    assert re.search(r"^other-\S+: OK,", said, re.MULTILINE), said
    screen = re.search(rf"NIGHTROUND +device {device} .* ALERT\n(.*?)WRITE THIS DOWN", said, re.DOTALL)
    assert screen, said
    assert suspect in screen[1]


def walk_through(folder, device, suspect, in_report=None):
    reach_an_alert(folder, device, suspect)
    report = (folder / "fleet.html").read_text()
    assert all(word in report for word in (str(device), "ALERT", in_report or suspect))


def test_the_gait_walkthrough(examples):
    walk_through(examples / "gait", 2001, "gyroscope")


def test_the_image_walkthrough(examples):
    walk_through(examples / "image", 3001, "brighter", in_report="above its usual range")


def test_the_closed_models_walkthrough(examples):
    reach_an_alert(examples / "closed", 4001, "amplitude")


def test_the_segmentation_walkthrough(examples):
    reach_an_alert(examples / "segmentation", 5001, "wrong more often")


@pytest.fixture(scope="module")
def ward(examples):
    """The table's folder, after its walk-through."""
    walk_through(examples / "table", 1042, "temp")
    return examples / "table"


def test_the_python_page_runs_and_builds_the_commands_bundle_from_dataframes(ward, tmp_path, monkeypatch):
    for made in [*ward.glob("*.csv"), ward / "ward.onnx"]:
        shutil.copy(made, tmp_path)
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(
        r"^```python\n(.*?)^```", (ROOT / "docs/python-api.md").read_text(), re.MULTILINE | re.DOTALL
    )
    exec("".join(blocks), {})

    assert files_in(tmp_path / "bundle") == files_in(ward / "bundle")
    assert "temp" in (tmp_path / "stress.html").read_text()


def test_the_ml_engineers_page(ward):
    folder = ward
    done = script_of(folder / "README.md").splitlines()
    rest = [line for line in script_of(ROOT / "docs/ml-engineer.md").splitlines() if line not in done]
    # A kit needs a package index, so make only says what it would do.
    said = run("\n".join([f'make() {{ command make --dry-run -C "{ROOT}" "$@"; }}', *rest, ""]), folder)
    assert all(words in said for words in ("other-ward.csv: OK", "ERM", "deploy.make_kit")), said
    assert "temp" in (folder / "stress.html").read_text()
    assert all((folder / plot).read_bytes().startswith(b"\x89PNG") for plot in ("sudo.png", "replay.png"))
