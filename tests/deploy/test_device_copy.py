"""The bundle in a kit: no row of the maker's data, the same identity, and signed."""

import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from deploy import CHECKOUT
from deploy.device_copy import write_device_copy
from deploy.keys import MakerKeys
from nightround import signing
from nightround.bundle.inputs import InputSpec
from nightround.bundle.known_answers import Pattern, wrong_models
from nightround.bundle.load import Bundle
from nightround.errors import NightroundError
from tests.deploy.wheelhouse import write_kit
from tests.support import bundles
from tests.support.daemon import Daemon

FORMAT_1 = CHECKOUT / "tests/formats/1/bundle"


def arrays_in(file, name):
    """Every array in a file, also inside archives."""
    if name.endswith(".npy"):
        yield name, np.load(file)
    elif zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            for inner in archive.namelist():
                yield from arrays_in(io.BytesIO(archive.read(inner)), inner)


def forms_of_the_makers_rows(bundle):
    """As they are, and under each scaling whose inverse the bundle holds."""
    scales = bundle.statistics.scales
    features = bundle.labelled_reference().features
    x = features * scales.sudo.projection.deviation + scales.sudo.projection.mean
    channel_stats = np.stack([x, np.full_like(x, np.nan), np.zeros_like(x)], axis=1)
    return [
        x,
        features,
        features - scales.sudo.probes.centre,
        scales.novelty.standardise(channel_stats)[:, 0],
    ]


def holders(folder, forms):
    """The arrays that have one of these rows as a run of values, or a quarter of them nearly so."""

    def holds(array, rows):
        runs = np.lib.stride_tricks.sliding_window_view(np.nan_to_num(array.ravel()), rows.shape[1])
        nearest, _ = KDTree(runs).query(rows, p=np.inf)
        return nearest.min() < 1e-3 or np.quantile(nearest, 0.25) < 0.15

    return {
        name.removesuffix(".npy").rpartition(".")[2]
        for path in filter(Path.is_file, folder.rglob("*"))
        for name, array in arrays_in(path, path.name)
        if array.dtype.kind == "f" and array.size >= 4 and any(holds(array, rows) for rows in forms)
    }


def test_a_kit_holds_no_row_of_the_makers_data(whole_kit, bundle):
    forms = forms_of_the_makers_rows(bundle)
    assert holders(bundle.folder, forms) == {"features"}
    assert holders(whole_kit, forms) == set()
    assert not list(whole_kit.rglob("patients.csv"))


def test_nor_does_one_made_from_a_bundle_of_format_1(tmp_path, maker):
    old = Bundle.load(FORMAT_1)
    kit = write_kit(tmp_path / "kit", old, maker)
    forms = forms_of_the_makers_rows(old)
    assert holders(FORMAT_1, forms) == {"features", "partners", "traits"}
    assert holders(kit, forms) == set()

    real = np.load(FORMAT_1 / "statistics.npz")
    scores = np.hstack([real["baselines.0.decoys.risk"], real["baselines.0.decoys.divergence"]])
    decoys = Bundle.load(kit / "bundle").statistics.baselines[0].decoys
    made_up = np.hstack([decoys.risk, decoys.divergence])
    assert not (made_up[:, np.newaxis] == scores).all(axis=2).any()


@pytest.mark.parametrize("side", [64, 1100])
def test_the_known_questions_are_not_the_outline_of_one_picture(side):
    outlines = np.random.default_rng(0).random((100, side, 1), np.float32)
    pictures = np.broadcast_to(outlines, (100, side, side))
    pattern = Pattern.typical_of(pictures, InputSpec(name="x", shape=(side, side), channel_axis=0))
    assert np.corrcoef(pattern.low.ravel(), outlines[..., 0])[0, 1:].max() < 0.5
    assert pattern.low.mean() == pytest.approx(0.25, abs=0.03)


def test_those_of_format_1_lose_their_outline_where_few_records_gave_it(tmp_path, monkeypatch):
    monkeypatch.setattr("nightround.bundle.known_answers.SAMPLED_VALUES", 4)  # so this input counts as large
    write_device_copy(Bundle.load(FORMAT_1), tmp_path)
    distinct = [
        len(set(np.load(each / "known-answers.npz")["patterns.0.low"])) for each in (FORMAT_1, tmp_path)
    ]
    assert distinct == [4, 1]
    assert wrong_models(Bundle.load(tmp_path)) == []


def test_a_copy_keeps_the_bundles_identity_and_answers(tmp_path):
    old = Bundle.load(FORMAT_1)
    write_device_copy(old, tmp_path / "copy")
    copy = Bundle.load(tmp_path / "copy")
    assert copy.manifest.digest == old.manifest.digest
    assert copy.checksum != old.checksum
    assert wrong_models(copy) == []
    with pytest.raises(NightroundError, match="kit's copy never does"):
        copy.labelled_reference()
    write_device_copy(copy, tmp_path / "again")
    assert Bundle.load(tmp_path / "again").checksum == copy.checksum


def test_only_the_makers_signature_passes(kit, bundle, maker, tmp_path):
    key, folder = maker.files[0], kit / "bundle"
    assert Bundle.load(folder, key).manifest.tag == bundle.manifest.tag
    for unsigned, trusted in [(bundle.folder, key), (folder, MakerKeys.open(tmp_path / "keys").files[0])]:
        with pytest.raises(NightroundError, match="not signed"):
            Bundle.load(unsigned, trusted)
    shutil.copy(FORMAT_1 / "manifest.json", folder)
    with pytest.raises(NightroundError, match=r"manifest\.json has changed"):
        Bundle.load(folder, key)


def test_a_pinned_daemon_needs_a_signed_bundle_and_keeps_no_trace_of_the_library(
    kit, bundle, maker, tmp_path
):
    shutil.copy(maker.files[0], tmp_path / signing.PINNED_KEY)
    unsigned = Daemon(bundle.folder, tmp_path)
    assert "not signed with the maker's key" in unsigned.refusal()
    unsigned.close()
    x, _ = bundles.patients(11)
    with Daemon(kit / "bundle", tmp_path, prelude="import sys; sys.modules['nacl'] = None") as daemon:
        daemon.send(x, bundles.certified_output(x))
        assert daemon.settle()["sessions"]["verified"] == 11

        shutil.copy(kit / "bundle/certified.onnx", next(kit.glob("bundle/verifiers/*")))
        (kit / "bundle" / signing.CHECKSUMS).unlink()
        signing.write_checksums(kit / "bundle")
        daemon.send(x, bundles.certified_output(x))
        daemon.wait_until(lambda: "now holds another bundle" in daemon.journal)
