"""Writes a bundle folder whole or not at all, and never over anything but an earlier bundle."""

import re
import tempfile
from pathlib import Path

from nightround.bundle.load import KNOWN_ANSWERS, LABELLED_REFERENCE, STATISTICS
from nightround.bundle.manifest import MANIFEST, Manifest
from nightround.errors import NightroundError

CERTIFIED = "certified.onnx"
VERIFIERS = "verifiers"
OWN_NAMES = {MANIFEST, CERTIFIED, VERIFIERS, STATISTICS, KNOWN_ANSWERS, LABELLED_REFERENCE}


def verifier_file(number: int, name: str) -> str:
    return f"{VERIFIERS}/{number}-{re.sub(r'[^A-Za-z0-9]+', '-', name).strip('-')}.onnx"


def check_replaceable(out: Path) -> None:
    if not out.exists():
        return
    names = {path.name for path in out.iterdir()} if out.is_dir() else {out.name}
    if names and not (MANIFEST in names and names <= OWN_NAMES):
        raise NightroundError(f"{out} exists and holds more than a bundle. Choose another folder for --out.")


def write(out: Path, manifest: Manifest, files: dict[str, bytes]) -> None:
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}-") as scratch:
        new = Path(scratch, "new")
        for name, data in {**files, MANIFEST: manifest.model_dump_json(indent=1).encode() + b"\n"}.items():
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            (new / name).write_bytes(data)
        check_replaceable(out)
        if out.exists():
            out.rename(Path(scratch, "old"))
        new.rename(out)
