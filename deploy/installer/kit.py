"""A kit: a folder whose every file is listed with its SHA-256."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from . import InstallerError

CHECKSUMS = "SHA256SUMS"
LABEL = "kit.json"
CHECKSUM_LINE = re.compile(r"([0-9a-f]{64})  (\w[^\0\r]*)")


@dataclass(frozen=True)
class Label:
    version: str
    model: str
    machine: str
    python: str
    highest_device: int
    applications: list[str]
    """The accounts that may send sessions."""
    operators: list[str]
    """Those that may, beside root, acknowledge alarms and send outcomes."""


@dataclass(frozen=True)
class Kit:
    folder: Path
    label: Label
    files: list[str]
    """Only these are installed: a stick gathers other files, such as .DS_Store."""

    @classmethod
    def checked(cls, folder: Path) -> "Kit":
        """Only reads."""
        *lines, last = (folder / CHECKSUMS).read_bytes().decode(errors="replace").split("\n")
        entries = [entry.groups() for line in lines if (entry := CHECKSUM_LINE.fullmatch(line))]
        if last or not entries or len(entries) < len(lines):
            raise _damaged(CHECKSUMS)
        for digest, name in entries:
            if not (folder / name).is_file() or sha256(folder / name) != digest:
                raise _damaged(name)
        return cls(folder, Label(**json.loads((folder / LABEL).read_bytes())), [name for _, name in entries])


def seal(folder: Path) -> str:
    """Write the checksums, and return the fingerprint."""
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != CHECKSUMS)
    lines = [f"{sha256(path)}  {path.relative_to(folder).as_posix()}\n" for path in files]
    (folder / CHECKSUMS).write_bytes("".join(lines).encode())
    return fingerprint(folder)


def fingerprint(folder: Path) -> str:
    """Short enough to compare over the telephone; `sha256sum SHA256SUMS` starts with it."""
    return sha256(folder / CHECKSUMS)[:20]


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _damaged(name: str) -> InstallerError:
    return InstallerError(
        f"This kit is damaged: {name} is changed or missing. Nothing was changed. "
        "Get a fresh copy from the maker."
    )
