"""The maker's keys, and which kits a device takes. OpenSSL is the independent judge of the formats."""

import hashlib
import json
import shutil
import subprocess
from dataclasses import asdict, replace

import pytest
from click.testing import CliRunner

from deploy import CHECKOUT
from deploy.installer import InstallerError, system, trust
from deploy.installer.kit import SIGNED, Kit
from deploy.keys import MakerKeys, show_keys
from nightround import signing
from nightround.errors import NightroundError
from tests.deploy.wheelhouse import write_kit

needs_openssl = pytest.mark.skipif(not shutil.which("openssl"), reason="OpenSSL is not installed")


@pytest.fixture(autouse=True)
def device(tmp_path, monkeypatch):
    for name in ("PINNED_KEY", "INSTALLED_LABEL", "LOG"):
        monkeypatch.setattr(system, name, tmp_path / "device" / name)


def openssl(*arguments):
    subprocess.run(["openssl", *arguments], check=True, capture_output=True)


def keys_command(*arguments):
    result = CliRunner().invoke(show_keys, list(map(str, arguments)))
    assert result.exit_code == 0, result.output
    return result.output


def accept(folder, fingerprint=None, downgrade=False):
    """The installer's steps that concern trust."""
    kit = Kit.checked(folder)
    key = trust.admit(kit, fingerprint, downgrade)
    trust.log_install(kit, key)
    trust.pin(key)
    return system.LOG.read_text().splitlines()[-1]


def test_the_first_key_is_made_once_in_the_home_folder_and_is_private(home):
    first, again = keys_command(), keys_command()
    private = home / ".config/nightround/keys/1.key"
    assert f"{private}. Guard it" in first
    assert "Guard" not in again
    assert first.endswith(again)
    assert private.stat().st_mode & 0o077 == 0
    digits = hashlib.sha256(private.with_suffix(".pem").read_bytes()).hexdigest()[:32]
    assert digits in again.replace("-", "")


def test_no_key_is_made_in_the_checkout_or_over_a_lost_one(tmp_path):
    with pytest.raises(NightroundError, match="could be committed"):
        MakerKeys.open(CHECKOUT / "keys")
    MakerKeys.open(tmp_path).files[0].unlink()
    with pytest.raises(NightroundError, match=r"lacks 1\.pem"):
        MakerKeys.open(tmp_path)


def test_a_kit_holds_no_private_key(whole_kit):
    assert [path.name for path in (whole_kit / "keys").iterdir()] == ["1.pem"]


@needs_openssl
def test_openssl_reads_the_keys_and_accepts_the_signatures(whole_kit, maker, tmp_path):
    openssl("pkey", "-in", maker.folder / "1.key", "-pubout", "-out", tmp_path / "public")
    assert (tmp_path / "public").read_bytes() == (whole_kit / "keys/1.pem").read_bytes()
    for name in SIGNED:
        files = [
            "-inkey",
            tmp_path / "public",
            "-in",
            whole_kit / name,
            "-sigfile",
            whole_kit / f"{name}.sig",
        ]
        openssl("pkeyutl", "-verify", "-pubin", "-rawin", *files)


@needs_openssl
def test_keys_that_stay_in_a_vault_sign_a_kit_and_each_other(tmp_path, bundle):
    def sign(key, file):
        openssl("pkeyutl", "-sign", "-rawin", "-inkey", tmp_path / key, "-in", file, "-out", f"{file}.sig")

    for key in ("old", "new"):
        openssl("genpkey", "-algorithm", "ed25519", "-out", tmp_path / key)
        openssl("pkey", "-in", tmp_path / key, "-pubout", "-out", tmp_path / f"{key}.pem")
        said = keys_command("--keys", tmp_path / "keys", "--public", tmp_path / f"{key}.pem")
    assert "still needs the signature" in said
    keys = MakerKeys.open(tmp_path / "keys")
    with pytest.raises(NightroundError, match="lacks the signature"):
        write_kit(tmp_path / "too-soon", bundle, keys)
    sign("old", keys.files[1])

    kit = write_kit(tmp_path / "kit", bundle, keys)
    with pytest.raises(InstallerError, match="not signed"):
        accept(kit)
    for name in SIGNED:
        sign("new", kit / name)
    trust.pin(signing.read_key(tmp_path / "old.pem"))
    accept(kit)
    assert system.PINNED_KEY.read_bytes() == (tmp_path / "new.pem").read_bytes()


def test_a_fingerprint_may_be_typed_as_people_do(whole_kit, maker):
    assert "pinned now" in accept(whole_kit, maker.fingerprint.upper().replace("-", " ").replace("0", "O"))
    with pytest.raises(InstallerError, match="all 32 characters"):
        accept(whole_kit, maker.fingerprint[:-1])


def test_a_device_follows_replaced_keys_and_never_goes_back(whole_kit, bundle, maker, tmp_path):
    accept(whole_kit)
    keys = MakerKeys.open(shutil.copytree(maker.folder, tmp_path / "keys"))
    for _ in range(2):  # a device may miss a kit
        keys_command("--keys", keys.folder, "--replace")
    said = accept(write_kit(tmp_path / "kit", bundle, keys))
    assert f"key {keys.fingerprint}, which replaces {maker.fingerprint}" in said
    with pytest.raises(InstallerError, match="since been replaced"):
        accept(whole_kit, downgrade=True)


def test_a_key_cannot_name_itself_the_successor(whole_kit, bundle, maker, tmp_path, monkeypatch):
    accept(whole_kit)
    keys = MakerKeys.open(tmp_path / "keys")
    keys.add()
    shutil.copy(maker.files[0], keys.files[0])
    monkeypatch.setattr("deploy.keys.unendorsed", lambda _: [])  # which would keep the kit from being made
    with pytest.raises(InstallerError, match="not signed by the key that it replaces"):
        accept(write_kit(tmp_path / "kit", bundle, keys))


@pytest.mark.parametrize("newer", [{"version": "0.10.0"}, {"made": "2999-01-01T00:00:00+00:00"}])
def test_going_back_is_explicit_and_logged(whole_kit, newer):
    label = Kit.checked(whole_kit).label
    system.write(system.INSTALLED_LABEL, json.dumps(asdict(label)).encode())
    assert "DOWNGRADE" not in accept(whole_kit)
    system.write(system.INSTALLED_LABEL, json.dumps(asdict(replace(label, **newer))).encode())
    with pytest.raises(InstallerError, match="older than the installed one"):
        accept(whole_kit)
    assert "DOWNGRADE from" in accept(whole_kit, downgrade=True)
