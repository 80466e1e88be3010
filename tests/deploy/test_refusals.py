"""What the installer's scripts refuse, as root of an empty throwaway root."""

import os
import shutil
from dataclasses import replace

import pytest

from deploy.installer import InstallerError, system
from deploy.installer.install import device_number
from deploy.installer.kit import SIGNED, Kit
from deploy.keys import MakerKeys
from nightround.signing import CHECKSUMS, signature_path, write_checksums
from tests.deploy.chroot import Chroot
from tests.deploy.wheelhouse import HERE, write_kit

CHECK = "sh install.sh --check"
UPGRADE = "sh /opt/nightround/current/upgrade.sh"
LEAVES_A_TRACE = "open('/it-ran', 'w')\n"


@pytest.fixture
def root(tmp_path, whole_kit):
    return Chroot(tmp_path / "root", whole_kit)


@pytest.fixture
def install(maker):
    return f"sh install.sh --device 1042 --key {maker.fingerprint}"


@pytest.fixture(params=["GNU", "BusyBox", "the installed release"])
def check(request, root, whole_kit):
    """Each of the ways in which a kit is checked."""
    if request.param == "BusyBox":
        root.use_busybox()
    if request.param == "the installed release":
        root.pretend_installed(whole_kit)
        return f"{UPGRADE} --check"
    return CHECK


def assert_refused(root, command, cause):
    status, said, touched = root.run(command)
    assert cause in said
    assert (status, touched) == (1, False)


def with_byte_changed(data, position, mask=1):
    return data[:position] + bytes([data[position] ^ mask]) + data[position + 1 :]


def list_again(kit, keys=None):
    """Without keys, the old signatures are put back."""
    signatures = {path: path.read_bytes() for path in kit.rglob(f"{CHECKSUMS}.sig")}
    for path in (kit / CHECKSUMS, *signatures):
        path.unlink()
    write_checksums(kit)
    for path, signature in signatures.items():
        path.write_bytes(signature)
    for name in SIGNED if keys else ():
        keys.sign(kit / name)


def test_checking_a_sound_kit_changes_nothing(root, check):
    status, said, touched = root.run(check)
    assert "The kit is whole" in said
    assert (status, touched) == (0, False)


@pytest.mark.parametrize(
    "name", ["argparse.py", "installer/json.py", "bundle/.DS_Store", "card.txt\nkit.json"]
)
def test_an_added_file_is_refused_and_never_runs(root, check, name):
    (root.kit / name).write_text(LEAVES_A_TRACE)
    assert_refused(root, check, name.split("\n")[0])


def test_so_are_links_and_pipes_and_missing_files(root, check):
    (root.kit / "card.txt").rename(root / "media/card.txt")
    assert_refused(root, check, "card.txt was added, removed or changed")
    (root.kit / "card.txt").symlink_to("/media/card.txt")
    assert_refused(root, check, "card.txt was added, removed or changed")
    (root.kit / "card.txt").unlink()
    os.mkfifo(root.kit / "card.txt")
    assert_refused(root, check, "card.txt was added, removed or changed")


def test_one_changed_byte_in_any_file_is_refused_before_the_device_is_touched(root, install):
    files = [path for path in root.kit.rglob("*") if path.is_file() and path.name != "install.sh"]
    assert len(files) > 25
    for path in files:
        whole = path.read_bytes()
        path.write_bytes(with_byte_changed(whole, len(whole) // 2))
        assert_refused(root, install, "Nothing was changed on the device")
        path.write_bytes(whole)


def test_changed_code_never_runs(root, check):
    (root.kit / "installer/__init__.py").write_text(LEAVES_A_TRACE)
    assert_refused(root, check, "installer/__init__.py was added, removed or changed")


@pytest.mark.parametrize(
    "name", ["argparse.py", "installer/__init__.py", "card.txt", "wheels/cffi-  card.txt"]
)
def test_checksums_made_to_fit_do_not_help(root, check, name):
    (root.kit / name).write_text(LEAVES_A_TRACE)
    list_again(root.kit)
    assert_refused(root, check, "Get a fresh copy")


@pytest.mark.parametrize("name", SIGNED)
def test_an_unsigned_kit_is_refused(root, check, name):
    signature_path(root.kit / name).unlink()
    assert_refused(root, check, "not signed")


@pytest.mark.parametrize("mask", [1, 0x20])  # the latter changes a letter's case, which sha256sum forgives
def test_so_is_any_changed_byte_of_the_checksums(kit, mask):
    whole = (kit / CHECKSUMS).read_bytes()
    for position in [*range(100), *range(len(whole) - 30, len(whole))]:
        (kit / CHECKSUMS).write_bytes(with_byte_changed(whole, position, mask))
        with pytest.raises(InstallerError, match="damaged"):
            Kit.checked(kit)


def test_the_installed_release_runs_no_code_of_a_foreign_kit(root, whole_kit, bundle, tmp_path):
    root.pretend_installed(whole_kit)
    shutil.rmtree(root.kit)
    other = MakerKeys.open(tmp_path / "keys")
    write_kit(root.kit, bundle, other)
    assert_refused(root, f"sh install.sh --key {other.fingerprint}", "another maker's")
    (root.kit / "install.sh").write_text("touch /it-ran")
    list_again(root.kit, other)
    assert_refused(root, UPGRADE, "another maker's")


def test_what_was_checked_is_what_is_installed_though_the_stick_changes(root, install):
    """The installer asks for systemd's version after its checks, and before it unpacks."""
    root.stand_in("systemctl", "echo changed > /media/kit/card.txt; echo systemd 252")
    root.stand_in("env", "cp /opt/nightround/releases/*/card.txt /unpacked.txt; exit 1")  # which starts pip
    card = (root.kit / "card.txt").read_text()
    root.run(install)
    assert (root.kit / "card.txt").read_text() == "changed\n"
    assert (root / "unpacked.txt").read_text() == card
    assert not any((root / "tmp").iterdir())


def test_a_first_install_needs_the_makers_key(root, whole_kit):
    assert_refused(root, "sh install.sh --device 1042", "--key FINGERPRINT")
    assert_refused(root, "sh install.sh --device 1042 --key 0000", "whose fingerprint you gave")
    (root / system.PINNED_KEY).parent.mkdir()
    shutil.copy(whole_kit / "keys/1.pem", root / system.PINNED_KEY)  # as in a system image
    assert "Unpacking" in root.run("sh install.sh --device 1042")[1]


def test_it_installs_where_no_program_may_run_from_tmp(root, install):
    assert "Unpacking" in root.run(f"mount -n -t tmpfs -o noexec none /tmp && {install}")[1]
    assert "TMPDIR=/opt" in root.run(f"mount -n -t tmpfs -o noexec none /tmp && {CHECK}")[1]


def test_too_old_a_systemd_is_refused(root, install):
    root.stand_in("systemctl", "echo systemd 237")
    assert_refused(root, install, "needs systemd 239")


def test_a_kit_for_another_processor_is_refused(root, install, bundle, maker):
    shutil.rmtree(root.kit)
    write_kit(root.kit, bundle, maker, replace(HERE, machine="riscv64"))
    assert_refused(root, install, f"--machine {HERE.machine}")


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
