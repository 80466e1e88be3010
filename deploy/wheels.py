"""Gathers the wheels that a device needs, on a machine that may be of another kind."""

import re
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from email import message_from_string
from email.message import Message
from email.utils import getaddresses
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nightround.errors import NightroundError
from nightround.signing import file_hash

METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
GLIBC_MINOR = 28  # Debian 10, Ubuntu 20.04 and RHEL 8 have it, and onnxruntime's wheels need it


@dataclass(frozen=True)
class Target:
    machine: str
    python: str

    @property
    def markers(self) -> dict[str, str]:
        return {
            "os_name": "posix",
            "sys_platform": "linux",
            "platform_system": "Linux",
            "platform_machine": self.machine,
            "implementation_name": "cpython",
            "platform_python_implementation": "CPython",
            "python_version": self.python,
            "python_full_version": f"{self.python}.0",
        }

    @property
    def pip_options(self) -> list[str]:
        systems = [*(f"manylinux_2_{minor}" for minor in range(GLIBC_MINOR, 16, -1)), "manylinux2014"]
        platforms = [f"--platform={system}_{self.machine}" for system in systems]
        return [*platforms, f"--python-version={self.python}", "--implementation=cp", "--only-binary=:all:"]


@dataclass(frozen=True)
class Wheel:
    path: Path
    metadata: Message

    @classmethod
    def read(cls, path: Path) -> "Wheel":
        with zipfile.ZipFile(path) as archive:
            [metadata] = filter(METADATA.fullmatch, archive.namelist())
            return cls(path, message_from_string(archive.read(metadata).decode()))

    @property
    def name(self) -> str:
        return canonicalize_name(self.metadata["Name"])

    @property
    def version(self) -> str:
        return str(self.metadata["Version"])

    @property
    def pin(self) -> str:
        return f"{self.name}=={self.version} --hash=sha256:{file_hash(self.path)}"

    @property
    def licence(self) -> str | None:
        classifiers = self.metadata.get_all("Classifier", [])
        classified = [line.rpartition(" :: ")[2] for line in classifiers if line.startswith("License ::")]
        stated = self.metadata["License-Expression"] or self.metadata.get("License", "")
        return next(iter(stated.splitlines() or classified), None)

    def people(self, role: str) -> list[str]:
        """`role` is Author or Maintainer."""
        if self.metadata[role]:
            return [self.metadata[role]]
        return [name or address for name, address in getaddresses(self.metadata.get_all(f"{role}-email", []))]

    def needs(self, target: Target) -> dict[str, Requirement]:
        listed = map(Requirement, self.metadata.get_all("Requires-Dist", []))
        return {
            canonicalize_name(requirement.name): requirement
            for requirement in listed
            if not requirement.marker or requirement.marker.evaluate(target.markers)
        }


def build(project: Path, folder: Path) -> Wheel:
    """`folder` must hold no other wheel."""
    _pip(f"build {project}", "wheel", "--no-deps", f"--wheel-dir={folder}", str(project))
    [path] = folder.glob("*.whl")
    return Wheel.read(path)


def gather(ours: Wheel, target: Target, constraints: Path | None) -> list[Wheel]:
    """Download beside our wheel all that it needs on the target, and pip to install it with.

    pip judges a dependency's conditions by this machine and not by the target. So they are judged again
    here, and pip is asked for what it left out.
    """
    folder = ours.path.parent
    options = [*target.pip_options, f"--dest={folder}"] + [f"--constraint={constraints}"] * bool(constraints)
    purpose = f"find wheels for Python {target.python} on {target.machine}"
    wanted = [str(ours.path), "pip"]
    while True:
        _pip(purpose, "download", *options, *wanted)
        present = {wheel.name: wheel for wheel in map(Wheel.read, folder.glob("*.whl"))}
        needed, missing = closure([ours.name, "pip"], present, target)
        for path in set(folder.glob("*.whl")) - {wheel.path for wheel in needed}:
            path.unlink()
        if not missing:
            return needed
        if set(missing) <= set(wanted):
            raise NightroundError(f"pip could not {purpose}: {', '.join(missing)}. Try another --python.")
        wanted += missing
        for path in set(folder.glob("*.whl")) - {ours.path}:  # pip may now choose other versions
            path.unlink()


def closure(roots: list[str], present: dict[str, Wheel], target: Target) -> tuple[list[Wheel], list[str]]:
    """The wheels that the roots need, directly or not, and the requirements that none of them meets."""
    names, missing = list(roots), []
    for name in names:
        for other, requirement in present[name].needs(target).items():
            if other not in present or present[other].version not in requirement.specifier:
                missing.append(f"{other}{requirement.specifier}")
            elif other not in names:
                names.append(other)
    return [present[name] for name in sorted(names)], missing


def _pip(purpose: str, *arguments: str) -> None:
    result = subprocess.run([sys.executable, "-m", "pip", *arguments], capture_output=True, text=True)
    if result.returncode:
        last_words = "\n".join(result.stderr.splitlines()[-8:])
        raise NightroundError(f"pip could not {purpose}. It needs a package index, and said:\n{last_words}")
