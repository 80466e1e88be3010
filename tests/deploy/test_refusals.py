"""What the installer refuses. It runs as root of an empty throwaway root, which shows all that it touches."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from deploy.installer import InstallerError
from deploy.installer.install import device_number
from deploy.installer.kit import CHECKSUMS, LABEL, Kit, seal

UNSHARE = ["unshare", "--map-root-user", "--mount", "--net", "--pid", "--fork"]
ENTER = """
set -e
cd "$1"
mount --bind -o ro /usr usr
mount --bind -o ro "$2" python
mount --bind /dev/null dev/null
exec chroot . env -i PATH=/usr/bin PYTHON="/python/bin/$3" LD_LIBRARY_PATH=/python/lib sh -c "$4"
"""
INSTALL = "sh /media/kit/install.sh --device 1042"


class Root:
    def __init__(self, folder, kit):
        self.folder = folder
        for name in ("usr", "python", "dev", "etc", "opt", "var/lib", "run/systemd/system"):
            (folder / name).mkdir(parents=True)
        for name in ("bin", "lib", "lib64"):
            (folder / name).symlink_to(f"usr/{name}")
        (folder / "dev/null").touch()
        self.kit = shutil.copytree(kit, folder / "media/kit")

    def run(self, script):
        """What the script said, and whether anything but the stick has changed."""
        before = self._contents()
        python = "python{}.{}".format(*sys.version_info)
        command = [*UNSHARE, "sh", "-c", ENTER, "-", self.folder, sys.base_prefix, python, script]
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return result.stdout.decode(errors="replace"), self._contents() != before

    def _contents(self):
        paths = (path for path in self.folder.rglob("*") if path.relative_to(self.folder).parts[0] != "media")
        return {path: path.lstat().st_ctime_ns for path in paths if not path.is_char_device()}


@pytest.fixture
def root(tmp_path, whole_kit):
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"]).returncode:
        pytest.skip("this system allows no user namespaces")
    if not Path("/bin").is_symlink():
        pytest.skip("this system keeps programs outside /usr")
    return Root(tmp_path / "root", whole_kit)


def with_byte_changed(data, position, mask=1):
    return data[:position] + bytes([data[position] ^ mask]) + data[position + 1 :]


def test_a_whole_kit_gets_as_far_as_the_device(root):
    said, touched = root.run(INSTALL)
    assert "The kit is whole" in said
    assert touched


def test_one_changed_byte_in_any_file_is_refused_before_the_device_is_touched(root):
    files = [path for path in root.kit.rglob("*") if path.is_file() and path.name != "install.sh"]
    assert len(files) > 25
    for path in files:
        whole = path.read_bytes()
        path.write_bytes(with_byte_changed(whole, len(whole) // 2))
        said, touched = root.run(f"{INSTALL}; echo status $?")
        assert "This kit is damaged" in said, path.name
        assert said.endswith("status 1\n")
        assert not touched
        path.write_bytes(whole)


def test_so_is_any_changed_byte_of_the_script_that_starts_the_check(root):
    whole = (root.kit / "install.sh").read_bytes()
    (root.folder / "media/changed").mkdir()
    for position in range(len(whole)):
        (root.folder / f"media/changed/{position}").write_bytes(with_byte_changed(whole, position))
    each = f'cd /media/kit; cp "$script" install.sh; {INSTALL} </dev/null'
    said, touched = root.run(f"for script in /media/changed/*; do {each}; done")
    assert said.count("This kit is damaged") > 0.8 * len(whole)  # the rest are no longer shell scripts
    assert "The kit is whole" not in said
    assert not touched


@pytest.mark.parametrize("mask", [1, 0x20])  # the latter changes a letter's case, which sha256sum forgives
def test_so_is_any_changed_byte_of_the_checksums(kit, mask):
    whole = (kit / CHECKSUMS).read_bytes()
    for position in [*range(200), *range(len(whole) - 100, len(whole))]:
        (kit / CHECKSUMS).write_bytes(with_byte_changed(whole, position, mask))
        with pytest.raises(InstallerError, match="damaged"):
            Kit.checked(kit)


def test_a_kit_that_was_not_copied_to_its_end_is_refused(kit):
    next(kit.glob("wheels/pip-*")).unlink()
    with pytest.raises(InstallerError, match=r"wheels/pip-.* is changed or missing"):
        Kit.checked(kit)


def test_what_a_stick_gathers_is_ignored(kit, whole_kit):
    (kit / "bundle/.DS_Store").write_text("from a Mac")
    assert Kit.checked(kit).files == Kit.checked(whole_kit).files


def test_a_kit_for_another_processor_is_refused(root):
    label = json.loads((root.kit / LABEL).read_text())
    (root.kit / LABEL).write_text(json.dumps(label | {"machine": "riscv64"}))
    seal(root.kit)
    said, touched = root.run(INSTALL)
    assert f"--machine {label['machine']}" in said
    assert not touched


@pytest.mark.parametrize(
    ("given", "stored", "advice"),
    [
        (None, None, "Give the maker's number"),
        (7, 8, "is number 8"),
        (0, None, "between"),
        (10**9, None, "between"),
    ],
)
def test_a_missing_or_wrong_device_number_is_refused(whole_kit, given, stored, advice):
    with pytest.raises(InstallerError, match=advice):
        device_number(given, stored, Kit.checked(whole_kit).label)
