"""The copy of a bundle that goes into hospitals. It holds no record of the maker's data.

It keeps the manifest as built, and so the tag and the device's history. Its SHA256SUMS says what it holds.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nightround.bundle import archive
from nightround.bundle.known_answers import without_single_records
from nightround.bundle.load import KNOWN_ANSWERS, LABELLED_REFERENCE, STATISTICS, Bundle
from nightround.bundle.manifest import MANIFEST
from nightround.bundle.statistics import Statistics
from nightround.signing import write_checksums
from nightround_models.building.decoys import with_synthetic_decoys


def write_device_copy(bundle: Bundle, folder: Path) -> None:
    """Takes only what the manifest lists, whatever else lies in the bundle's folder."""
    for name in bundle.manifest.files.keys() - {LABELLED_REFERENCE}:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(bundle.read(name))
    (folder / MANIFEST).write_bytes((bundle.folder / MANIFEST).read_bytes())
    if bundle.manifest.format == 1 and not bundle.is_device_copy:  # later builds store none of these records
        (folder / STATISTICS).write_bytes(archive.pack(_synthetic(bundle)))
        (folder / KNOWN_ANSWERS).write_bytes(archive.pack(without_single_records(bundle)))
    write_checksums(folder)


def _synthetic(bundle: Bundle) -> Statistics:
    """With made-up decoys and partners for SUDO's probes, the same in every kit."""
    statistics = with_synthetic_decoys(
        bundle.statistics, np.random.default_rng(int(bundle.manifest.digest, 16))
    )
    if not (sudo := statistics.scales.sudo):
        return statistics
    sudo = replace(sudo, probes=sudo.probes.with_synthetic_partners())
    return replace(statistics, scales=replace(statistics.scales, sudo=sudo))
