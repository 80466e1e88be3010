"""A bundle folder, opened and checked."""

from dataclasses import dataclass
from pathlib import Path

from nightround.bundle import archive, format1
from nightround.bundle.manifest import RESTORE, Manifest, read_manifest, sha256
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
    def load(cls, folder: Path) -> "Bundle":
        """Checks every hash. Loads no model, so onnxruntime stays out of the calling process."""
        manifest = read_manifest(folder)
        for name in manifest.files:
            _read_checked(folder, manifest, name)
        arrays = archive.read_arrays(_read_checked(folder, manifest, STATISTICS))
        if manifest.format == 1:
            arrays = format1.statistics(arrays)
        return cls(folder, manifest, archive.restore(Statistics, arrays))

    def read(self, name: str) -> bytes:
        """Hashed at each read, so that the bytes in use are the bytes that were built."""
        return _read_checked(self.folder, self.manifest, name)

    def labelled_reference(self) -> LabelledReference:
        """Only a bundle with SUDO has one."""
        return archive.unpack(LabelledReference, self.read(LABELLED_REFERENCE))


def _read_checked(folder: Path, manifest: Manifest, name: str) -> bytes:
    path = folder / name
    if not path.is_file():
        raise NightroundError(f"{path} is missing from the bundle. {RESTORE}")
    data = path.read_bytes()
    if sha256(data) != manifest.files[name]:
        raise NightroundError(f"{path} has changed since it was built: its SHA-256 differs. {RESTORE}")
    return data
