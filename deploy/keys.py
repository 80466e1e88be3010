"""The maker's signing keys: `python -m deploy.keys`.

A folder holds the public keys 1.pem, 2.pem and so on, each later one signed by the one before. A private key
lies beside its public one, as N.key, unless it is kept in a vault.
"""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import click
from nacl.signing import SigningKey

from deploy import CHECKOUT
from deploy.installer.trust import key_files, unendorsed
from nightround import signing
from nightround.cli import readable_errors
from nightround.errors import NightroundError

PRIVATE_KEY_PREFIX = bytes.fromhex("302e020100300506032b657004220420")  # RFC 8410

keys_option = click.option(
    "--keys",
    type=click.Path(file_okay=False, path_type=Path),
    default=lambda: Path(click.get_app_dir("nightround"), "keys"),
    help="The folder of the maker's keys. Default: ~/.config/nightround/keys.",
)


@dataclass(frozen=True)
class MakerKeys:
    folder: Path

    @classmethod
    def open(cls, folder: Path) -> "MakerKeys":
        """Makes the first key, if the folder is new or empty."""
        keys = cls(folder.expanduser().resolve())
        if keys.folder.is_relative_to(CHECKOUT):
            raise NightroundError(f"{folder} is in the checkout, and could be committed. Give other --keys.")
        if not any(keys.folder.glob("*")):
            keys.add()
        if not keys.files:
            raise NightroundError(
                f"{folder} lacks 1.pem, the first public key. Restore it from a kit's keys/."
            )
        return keys

    @property
    def files(self) -> list[Path]:
        return key_files(self.folder)

    @property
    def fingerprint(self) -> str:
        return signing.fingerprint(signing.read_key(self.files[-1]))

    def add(self, public: bytes | None = None) -> None:
        """Without a public key, makes a new pair."""
        earlier = self.files
        if public and public in map(signing.read_key, earlier):
            raise NightroundError("That key has been used before. Make a new one.")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        new = self.folder / f"{len(earlier) + 1}.pem"
        new.write_bytes(signing.key_pem(public or _make_private_key(new.with_suffix(".key"))))
        if earlier:
            _sign(new, earlier[-1])

    def copy_public(self, folder: Path) -> None:
        for new in unendorsed(self.files):
            raise NightroundError(f"{new} lacks the signature of the key before it. {how_to_sign([new])}")
        folder.mkdir()
        for file in (*self.files, *map(signing.signature_path, self.files[1:])):
            shutil.copyfile(file, folder / file.name)

    def sign(self, file: Path) -> None:
        """Leaves the file unsigned if the private key is elsewhere."""
        _sign(file, self.files[-1])


def how_to_sign(files: list[Path]) -> str:
    command = 'openssl pkeyutl -sign -rawin -inkey KEY -in "{0}" -out "{0}.sig"'
    return "\n  ".join(["Sign where that key is kept, as with:", *map(command.format, files)])


def _make_private_key(path: Path) -> bytes:
    """Returns the public key."""
    key = SigningKey.generate()
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(signing.to_pem("PRIVATE KEY", PRIVATE_KEY_PREFIX + bytes(key)))
    click.echo(
        f"Made the signing key {path}. Guard it, and back up its folder: whoever holds it can install "
        "anything on your devices, and without it you cannot upgrade them.",
        err=True,
    )
    return bytes(key.verify_key)


def _sign(file: Path, public: Path) -> None:
    if not (private := public.with_suffix(".key")).exists():
        return
    key = SigningKey(signing.read_pem(private, "PRIVATE KEY", PRIVATE_KEY_PREFIX))
    if bytes(key.verify_key) != signing.read_key(public):
        raise NightroundError(f"{private} does not belong to {public}. Restore the right pair.")
    signing.signature_path(file).write_bytes(key.sign(file.read_bytes()).signature)


@click.command()
@keys_option
@click.option("--replace", is_flag=True, help="Make a new key, and sign it with the present one.")
@click.option(
    "--public",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Take this public key as the first or the next one. Its private key stays elsewhere.",
)
def show_keys(keys: Path, replace: bool, public: Path | None) -> None:
    """Show the key that signs kits, or replace it. Devices follow with the next kit that they install.

    \b
    Example:
      python -m deploy.keys --replace
    """
    with readable_errors():
        if public:
            MakerKeys(keys.expanduser()).add(signing.read_key(public))
        maker = MakerKeys.open(keys)
        if replace and not public:
            maker.add()
        click.echo(f"Kits are signed with {maker.files[-1]}, whose fingerprint is {maker.fingerprint}.")
        if unsigned := unendorsed(maker.files):
            click.echo(f"It still needs the signature of the key before it. {how_to_sign(unsigned)}")


if __name__ == "__main__":
    show_keys()
