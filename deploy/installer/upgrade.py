"""Run by the installed release: checks a new kit before any of that kit's code runs."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from . import system, trust
from .kit import Kit, listed_hashes, refusal


def check_and_hand_over(folder: Path, fingerprint: str | None, downgrade: bool, arguments: list[str]) -> int:
    """Returns the exit status of the new kit's install.sh, which is given the same arguments."""
    if not trust.knows_maker(fingerprint):
        raise refusal(
            f"{system.PINNED_KEY} is missing.", "Add --key and the fingerprint on the printed card."
        )
    listed_hashes(folder)  # so that a wrong folder is not copied
    with tempfile.TemporaryDirectory() as scratch:  # the stick may change after the check, and this cannot
        copy = shutil.copytree(folder, Path(scratch, "kit"), symlinks=True, copy_function=shutil.copyfile)
        trust.admit(Kit.checked(copy), fingerprint, downgrade)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # it needs its copy until it has ended
            signal.signal(number, lambda *_: None)
        environment = os.environ | {"NIGHTROUND_IN_COPY": "yes"}
        return subprocess.run(["sh", copy / "install.sh", *arguments], env=environment).returncode
