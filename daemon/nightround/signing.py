"""Signed folders. SHA256SUMS lists each file's hash, and SHA256SUMS.sig is its Ed25519 signature.

Both are as `sha256sum` and `openssl pkeyutl -rawin` write them, and keys are PEM. The installer imports this
module before anything else is installed, so it needs only PyNaCl.
"""

import base64
import hashlib
import re
import subprocess
import sys
from pathlib import Path

from nightround.errors import NightroundError

CHECKSUMS = "SHA256SUMS"
SIGNATURE_SUFFIX = ".sig"
PINNED_KEY = "maker.pem"
"""Beside a device's settings."""

CHECKSUM_LINE = re.compile(rb"([0-9a-f]{64})  (\w[\w.+-]*(?:/\w[\w.+-]*)*)\n")
PUBLIC_KEY_PREFIX = bytes.fromhex("302a300506032b6570032100")  # RFC 8410: the same DER for every key
KEY_BYTES = 32
FINGERPRINT_DIGITS = 32
NOT_SIGNED = 3  # an exit status that Python itself never gives


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def list_checksums(folder: Path) -> bytes:
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return "".join(f"{file_hash(folder / name)}  {name}\n" for name in names).encode()


def write_checksums(folder: Path) -> None:
    """Signatures may be added afterwards: each is checked against the file that it signs."""
    (folder / CHECKSUMS).write_bytes(list_checksums(folder))


def parse_checksums(listing: bytes) -> dict[str, str]:
    """The hash of each file by its name, which cannot lead out of the folder. Empty if a line is damaged."""
    lines = [CHECKSUM_LINE.fullmatch(line) for line in listing.splitlines(keepends=True)]
    return {line[2].decode(): line[1].decode() for line in lines if line} if all(lines) else {}


def signature_path(file: Path) -> Path:
    return file.with_name(file.name + SIGNATURE_SUFFIX)


def to_pem(kind: str, der: bytes) -> bytes:
    return f"-----BEGIN {kind}-----\n{base64.b64encode(der).decode()}\n-----END {kind}-----\n".encode()


def read_pem(path: Path, kind: str, prefix: bytes) -> bytes:
    """The key's own bytes."""
    body = re.search(rf"-----BEGIN {kind}-----\s+([A-Za-z0-9+/]{{59,64}}=?)\s+-".encode(), path.read_bytes())
    der = base64.b64decode(body[1]) if body and len(body[1]) % 4 == 0 else b""
    if der[:-KEY_BYTES] != prefix:
        raise NightroundError(
            f"{path} is not an Ed25519 {kind.lower()} in plain PEM. Restore the right file."
        )
    return der[-KEY_BYTES:]


def read_key(path: Path) -> bytes:
    return read_pem(path, "PUBLIC KEY", PUBLIC_KEY_PREFIX)


def key_pem(key: bytes) -> bytes:
    return to_pem("PUBLIC KEY", PUBLIC_KEY_PREFIX + key)


def fingerprint(key: bytes) -> str:
    """In groups of four, for reading aloud. `sha256sum` of the key's file starts with the same digits."""
    digits = hashlib.sha256(key_pem(key)).hexdigest()[:FINGERPRINT_DIGITS]
    return "-".join(re.findall("....", digits))


def is_signed(message: bytes, signature: Path, key: bytes) -> bool:
    from nacl.exceptions import CryptoError
    from nacl.signing import VerifyKey

    try:
        VerifyKey(key).verify(message, signature.read_bytes())
    except (CryptoError, FileNotFoundError):
        return False
    return True


def is_signed_in_subprocess(message: bytes, signature: Path, key: bytes) -> bool:
    """For the daemon, which could never unload the library again."""
    command = [sys.executable, "-P", "-m", __name__, str(signature), key.hex()]
    result = subprocess.run(command, input=message, capture_output=True)
    if result.returncode not in (0, NOT_SIGNED):
        cause = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise NightroundError(f"{signature} could not be checked ({cause}). Install the kit again.")
    return result.returncode == 0


if __name__ == "__main__":
    signed = is_signed(sys.stdin.buffer.read(), Path(sys.argv[1]), bytes.fromhex(sys.argv[2]))
    sys.exit(0 if signed else NOT_SIGNED)
