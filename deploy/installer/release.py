"""A release: a kit unpacked into a folder of its own, beside the one that is running."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from . import system
from .kit import Kit

NICENESS = 10  # the clinical application may be at work
NOT_KEPT = ("wheels/", "install.sh")
NEVER_IMPORTED = (  # by the daemon, and so not worth compiling
    r"/(tests|f2py|cffi|pycparser|nightround_(models|fleet)|onnxruntime/(quantization|tools|transformers))/"
)


def unpack(kit: Kit) -> Path:
    """Always into a new folder, so that installing the same kit again also repairs it."""
    system.RELEASES.mkdir(parents=True, exist_ok=True)
    release = Path(tempfile.mkdtemp(prefix=f"{kit.label.version}-", dir=system.RELEASES))
    release.chmod(0o755)
    for name in kit.files:
        if not name.startswith(NOT_KEPT):
            (release / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(kit.folder / name, release / name)
    _make_environment(release / "venv", kit)
    os.sync()
    return release


def remove_all_but_current() -> None:
    for release in system.RELEASES.glob("*"):
        if release.resolve() != system.CURRENT.resolve():
            system.remove(release)


def _make_environment(venv: Path, kit: Kit) -> None:
    # Debian's Python comes without ensurepip, but pip can run straight from its wheel.
    system.run(Path(sys.executable).resolve(), "-I", "-m", "venv", "--without-pip", venv)
    python = ("env", f"PIP_CONFIG_FILE={os.devnull}", venv / "bin" / "python", "-I")
    [pip] = (kit.folder / name / "pip" for name in kit.files if name.startswith("wheels/pip-"))
    offline = ("--no-index", "--no-cache-dir", "--find-links", kit.folder / "wheels")
    exactly = ("--no-deps", "--require-hashes", "--requirement", kit.folder / "requirements.txt")
    system.run(*python, pip, "--isolated", "install", "--no-compile", *offline, *exactly, niceness=NICENESS)
    # The service may not write here, so without this it would compile everything at every start.
    system.run(*python, "-m", "compileall", "-q", "-x", NEVER_IMPORTED, venv / "lib", niceness=NICENESS)
