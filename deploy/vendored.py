"""The libraries inside a wheel, as far as the wheel itself names them. Few say which version they are."""

import hashlib
import json
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath


@dataclass(frozen=True)
class Library:
    name: str
    evidence: str
    """The file in the wheel that names it, or that it is."""
    version: str | None = None
    licence: str | None = None
    purl: str | None = None
    sha256: str | None = None


def libraries_in(wheel: Path) -> list[Library]:
    with zipfile.ZipFile(wheel) as archive:
        found = [
            library
            for name in archive.namelist()
            for pattern, read in READERS.items()
            if re.search(pattern, name)
            for library in read(name, archive.read(name))
        ]
    return list({(library.name, library.version): library for library in found}.values())


def _shared_object(path: str, content: bytes) -> Iterator[Library]:
    """auditwheel copies these in, and adds hashes to their names."""
    name = re.sub(r"(-[0-9a-f]{8})*\.so.*", "", PurePosixPath(path).name)
    yield Library(name, path, sha256=hashlib.sha256(content).hexdigest())


def _own_bill(path: str, content: bytes) -> Iterator[Library]:
    """PEP 770. pydantic-core lists its Rust crates so."""
    for part in json.loads(content).get("components", []):
        if part.get("scope") != "excluded":
            licence = next(
                (each["expression"] for each in part.get("licenses", []) if "expression" in each), None
            )
            yield Library(part["name"], path, part.get("version"), licence, part.get("purl"))


def _stanzas(path: str, content: bytes) -> Iterator[Library]:
    """As numpy appends them to its licence."""
    for name, licence in re.findall(r"(?m)^Name: (.+)\n(?:\w+: .+\n)*?License: (.+)", _text(content)):
        yield Library(name, path, licence=licence)


def _notices(path: str, content: bytes) -> Iterator[Library]:
    """onnxruntime's cover all of its builds, so they name more than one wheel holds."""
    for heading in re.findall(r"(?m)^_{5,}\s+(.+)", _text(content)):
        yield Library(re.split(r",| \(| ?: | [Ii]s\b| License", heading)[0].strip(), path)


def _named_licence(path: str, _content: bytes) -> Iterator[Library]:
    """Such as PyNaCl's LICENSE.libsodium.txt."""
    yield Library(PurePosixPath(path).name.split(".")[1], path)


def _text(content: bytes) -> str:
    return content.decode(errors="replace").replace("\r", "")


READERS = {
    r"\.libs/[^/]+\.so": _shared_object,
    r"\.dist-info/sboms/.+\.json$": _own_bill,
    r"\.dist-info/(licenses/)?LICENSE\.txt$": _stanzas,
    r"/ThirdPartyNotices\.txt$": _notices,
    r"\.dist-info/.*LICENSE\.\w+\.txt$": _named_licence,
}
