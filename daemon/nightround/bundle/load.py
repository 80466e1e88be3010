"""A bundle folder, opened and checked."""

import json
from dataclasses import dataclass
from pathlib import Path

from nightround import signing
from nightround.bundle import archive, format1
from nightround.bundle.manifest import MANIFEST, RESTORE, Manifest, read_manifest, sha256
from nightround.bundle.statistics import LabelledReference, Statistics
from nightround.errors import NightroundError

STATISTICS = "statistics.npz"
KNOWN_ANSWERS = "known-answers.npz"
LABELLED_REFERENCE = "reference.npz"


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    statistics: Statistics

    @classmethod
    def load(cls, folder: Path, maker_key: Path | None = None) -> "Bundle":
        """Checks every hash and, given a key, the signature. Loads no model, nor onnxruntime."""
        manifest = read_manifest(folder)
        checksums = folder / signing.CHECKSUMS
        listing = checksums.read_bytes() if checksums.exists() else None
        if maker_key:
            _require_signature(checksums, listing, maker_key)
        if listing is not None:
            manifest = _of_device_copy(folder, manifest, signing.parse_checksums(listing))
        for name in manifest.files:
            _require_hash(folder / name, signing.file_hash(_existing(folder / name)), manifest.files[name])
        arrays = archive.read_arrays(_read_checked(folder, manifest.files, STATISTICS))
        if manifest.format == 1 and listing is None:  # a device copy's were converted as it was made
            arrays = format1.statistics(arrays)
        statistics = archive.restore(Statistics, arrays)
        for output, model in zip(manifest.outputs, statistics.scales.error_models, strict=True):
            model.check(output.task)
        return cls(folder, manifest, statistics)

    @property
    def is_device_copy(self) -> bool:
        return (self.folder / signing.CHECKSUMS).exists()

    @property
    def checksum(self) -> str:
        """Of the files in this folder: a device copy has other files than its bundle, and its digest."""
        return sha256(json.dumps([self.manifest.digest, self.manifest.files]).encode())

    def read(self, name: str) -> bytes:
        """Hashed at each read, so that the bytes in use are the bytes that were built."""
        return _read_checked(self.folder, self.manifest.files, name)

    def labelled_reference(self) -> LabelledReference:
        """Only a bundle with SUDO has one."""
        if LABELLED_REFERENCE not in self.manifest.files:
            raise NightroundError(
                f"{self.folder} holds no labelled reference, and a kit's copy never does. "
                "Name the folder that `nightround build` made."
            )
        return archive.unpack(LabelledReference, self.read(LABELLED_REFERENCE))


def _require_signature(checksums: Path, listing: bytes | None, maker_key: Path) -> None:
    key, signature = signing.read_key(maker_key), signing.signature_path(checksums)
    if listing is None or not signing.is_signed_in_subprocess(listing, signature, key):
        raise NightroundError(
            f"The bundle in {checksums.parent} is not signed with the maker's key, {maker_key}. "
            "Install a kit from the maker, and use its bundle."
        )


def _of_device_copy(folder: Path, manifest: Manifest, files: dict[str, str]) -> Manifest:
    """A device copy has the manifest of the bundle as built, and its checksums say what it holds instead."""
    if json.loads(_read_checked(folder, files, MANIFEST))["digest"] != manifest.digest:
        raise NightroundError(f"{folder / MANIFEST} changed while it was read. {RESTORE}")
    del files[MANIFEST]
    return manifest.model_copy(update={"files": files})


def _read_checked(folder: Path, files: dict[str, str], name: str) -> bytes:
    data = _existing(folder / name).read_bytes()
    _require_hash(folder / name, sha256(data), files.get(name))
    return data


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise NightroundError(f"{path} is missing from the bundle. {RESTORE}")
    return path


def _require_hash(path: Path, found: str, listed: str | None) -> None:
    if found != listed:
        raise NightroundError(f"{path} has changed since it was built: its SHA-256 differs. {RESTORE}")
