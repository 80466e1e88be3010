"""Whether this device may take a kit: the maker signed it, and it is not older than the installed one."""

import os
import re
from datetime import UTC, datetime
from itertools import count, pairwise, takewhile
from pathlib import Path

from nightround import signing
from nightround.errors import NightroundError

from . import InstallerError, system
from .kit import KEYS, SIGNED, Kit, Label, refusal


def admit(kit: Kit, fingerprint: str | None, downgrade: bool) -> bytes:
    """Only reads. Returns the key that signed the kit, which the device is to trust from now on."""
    try:
        key = _signer(kit)
        _require_maker(list(map(signing.read_key, key_files(kit.folder / KEYS))), fingerprint)
    except NightroundError as error:
        raise InstallerError(str(error)) from None
    except ImportError as error:
        raise InstallerError(
            f"The library that checks signatures does not load: {error}\nIf programs may not run from /tmp "
            "on this device, name another folder, as in: sudo TMPDIR=/opt sh install.sh --check"
        ) from None
    if (newer := _newer_than(kit.label)) and not downgrade:
        raise refusal(
            f"This kit ({_describe(kit.label)}) is older than the installed one ({_describe(newer)}).",
            "If the maker has told you to go back to it, add --downgrade.",
        )
    return key


def knows_maker(fingerprint: str | None) -> bool:
    """If not, `admit` shows only that a kit is as somebody signed it."""
    return bool(fingerprint) or system.PINNED_KEY.exists()


def key_files(folder: Path) -> list[Path]:
    """The maker's public keys, oldest first. Each but the first is signed by the one before it."""
    return list(takewhile(Path.exists, (folder / f"{number}.pem" for number in count(1))))


def unendorsed(files: list[Path]) -> list[Path]:
    """The keys that lack their predecessor's signature."""
    return [new for old, new in pairwise(files) if not _is_signed(new, signing.read_key(old))]


def pin(key: bytes) -> None:
    if _pinned() != key:
        system.write(system.PINNED_KEY, signing.key_pem(key))


def log_install(kit: Kit, key: bytes) -> None:
    """In a file, since many devices forget their journal at each start."""
    remarks = [f"kit {kit.fingerprint}", f"key {signing.fingerprint(key)}"]
    if (pinned := _pinned()) != key:
        remarks.append(f"which replaces {signing.fingerprint(pinned)}" if pinned else "pinned now")
    if newer := _newer_than(kit.label):
        remarks.append(f"DOWNGRADE from {_describe(newer)}")
    now, account = datetime.now(UTC).isoformat(timespec="seconds"), os.environ.get("SUDO_USER", "root")
    system.LOG.parent.mkdir(parents=True, exist_ok=True)
    with system.LOG.open("a", encoding="utf-8") as log:
        print(f"{now} {account} begins to install {_describe(kit.label)}: {', '.join(remarks)}", file=log)


def _signer(kit: Kit) -> bytes:
    files = key_files(kit.folder / KEYS)
    if not files or unendorsed(files):
        raise refusal("This kit's key is not signed by the key that it replaces.")
    key = signing.read_key(files[-1])
    if not all(_is_signed(kit.folder / name, key) for name in SIGNED):
        raise refusal("This kit was changed after it was signed.")
    return key


def _require_maker(keys: list[bytes], fingerprint: str | None) -> None:
    if (pinned := _pinned()) and pinned not in keys:
        raise refusal(
            "This kit is not signed with the key that this device trusts. It is another maker's, "
            "or its key has since been replaced.",
            "Tell the maker.",
        )
    if fingerprint and _digits(fingerprint) not in [_digits(signing.fingerprint(key)) for key in keys]:
        raise refusal(
            "This kit is not signed with the key whose fingerprint you gave.",
            f"Check all {signing.FINGERPRINT_DIGITS} characters against the card, then tell the maker.",
        )


def _digits(fingerprint: str) -> str:
    """As people type it."""
    return re.sub(r"[\W_]", "", fingerprint.lower()).translate(str.maketrans("oil", "011"))


def _is_signed(file: Path, key: bytes) -> bool:
    return signing.is_signed(file.read_bytes(), signing.signature_path(file), key)


def _pinned() -> bytes | None:
    return signing.read_key(system.PINNED_KEY) if system.PINNED_KEY.exists() else None


def _newer_than(label: Label) -> Label | None:
    """The last kit that installed without fault, if it is the newer."""
    installed = Label.read(system.INSTALLED_LABEL) if system.INSTALLED_LABEL.exists() else None
    return installed if installed and label.is_older_than(installed) else None


def _describe(label: Label) -> str:
    return f"{label.version} with model {label.model}, made {label.made}"
