"""A kit: a folder that holds just the files that its SHA256SUMS lists, and the signatures."""

import json
import re
from dataclasses import dataclass, fields
from pathlib import Path

from nightround.signing import CHECKSUMS, SIGNATURE_SUFFIX, file_hash, parse_checksums

from . import InstallerError

LABEL = "kit.json"
KEYS = "keys"
FINGERPRINT_DIGITS = 20
SIGNED = (CHECKSUMS, f"bundle/{CHECKSUMS}")
SIGNATURES = tuple(name + SIGNATURE_SUFFIX for name in SIGNED)


@dataclass(frozen=True)
class Label:
    version: str
    made: str
    """In UTC, by the office's clock. The device's own clock is never asked."""
    model: str
    machine: str
    python: str
    highest_device: int
    applications: list[str]
    """The accounts that may send sessions and outcomes."""
    operators: list[str]
    """Those that may, beside root, acknowledge alarms and send outcomes."""

    @classmethod
    def read(cls, path: Path) -> "Label":
        """A later release's kit may say more."""
        try:
            content = json.loads(path.read_bytes())
            return cls(*(content[field.name] for field in fields(cls)))
        except (ValueError, KeyError, TypeError):
            raise InstallerError(f"{path.name} cannot be read. Tell the maker.") from None

    def is_older_than(self, other: "Label") -> bool:
        """By release, or by date: an earlier kit of the same release may hold a model since withdrawn."""
        return _release(self.version) < _release(other.version) or self.made < other.made


@dataclass(frozen=True)
class Kit:
    folder: Path
    label: Label
    files: list[str]

    @classmethod
    def checked(cls, folder: Path) -> "Kit":
        """Only reads. `trust.admit` checks the signatures."""
        hashes = listed_hashes(folder)
        for name, digest in hashes.items():
            if file_hash(folder / name) != digest:
                raise _damaged(name)
        return cls(folder, Label.read(folder / LABEL), [*hashes, CHECKSUMS, *SIGNATURES])

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.folder)


def listed_hashes(folder: Path) -> dict[str, str]:
    """Refuses a folder that holds any other file, or a link, or lacks one."""
    if not (folder / CHECKSUMS).is_file():
        raise InstallerError(
            f"{folder} is no kit: it has no {CHECKSUMS}. Open a terminal in the kit's folder."
        )
    if not (hashes := parse_checksums((folder / CHECKSUMS).read_bytes())):
        raise _damaged(CHECKSUMS)
    found = {
        path.relative_to(folder).as_posix(): path.is_file() and not path.is_symlink()
        for path in folder.rglob("*")
        if path.is_symlink() or not path.is_dir()
    }
    odd = found.items() ^ dict.fromkeys([*hashes, CHECKSUMS, *SIGNATURES], True).items()
    if any(name in SIGNATURES and name not in found for name, _ in odd):
        raise refusal("This kit is not signed.")
    if odd:
        raise _damaged(min(odd)[0])
    return hashes


def fingerprint(folder: Path) -> str:
    """Short enough to compare over the telephone; `sha256sum SHA256SUMS` starts with it."""
    return file_hash(folder / CHECKSUMS)[:FINGERPRINT_DIGITS]


def refusal(cause: str, advice: str = "Get a fresh copy from the maker.") -> InstallerError:
    return InstallerError(f"{cause}\nNothing was changed on the device. {advice}")


def _damaged(name: str) -> InstallerError:
    return refusal(f"This kit is damaged: {re.sub('[^ -~]', '?', name)} was added, removed or changed.")


def _release(version: str) -> list[int]:
    """The leading numbers. The date orders a release and its candidates."""
    return [int(number) for number in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
