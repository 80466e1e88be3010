"""Records as they lie on disk: JSON with a checksum, since SQLite itself does not notice a changed digit."""

import json
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np
from pydantic import Field, NonNegativeInt

from nightround.engine.episodes import History
from nightround.engine.snapshot import StoredPool
from nightround.engine.usage import Usage
from nightround.stored import Stored

Record = TypeVar("Record", bound=Stored)


class DeviceRecord(Stored):
    """What outlasts a change of bundle."""

    number: NonNegativeInt | None = Field(None, description="The number that the maker gave this device.")
    serial: NonNegativeInt = Field(0, description="The serial number of the latest paper code.")
    bundle: str = Field("", pattern="^([0-9a-f]{64})?$", description="The SHA-256 of the bundle in use.")
    installation: NonNegativeInt = Field(0, description="A random mark, renewed when the history is broken.")
    reserve: int | None = Field(
        None, description="When the file `reserve` was made, which no copy preserves."
    )
    usage: Usage = Field(default_factory=Usage, description="How the device is run and switched off.")
    history: History = Field(
        default_factory=History, description="Totals, episodes and the estimate over time."
    )


def checked_columns(record: Stored, column: str) -> dict[str, object]:
    text = record.model_dump_json()
    return {column: text, "checksum": zlib.crc32(text.encode())}


def checked_text(row: Mapping[str, Any], column: str) -> str:
    """Raises ValueError if it is damaged."""
    if zlib.crc32((text := str(row[column])).encode()) != row["checksum"]:
        raise ValueError("the checksum differs")
    return text


def read_record(kind: type[Record], row: Mapping[str, Any], column: str) -> Record:
    return kind.model_validate_json(checked_text(row, column))


def pool_columns(pool: StoredPool) -> dict[str, object]:
    return {
        "sessions": pool.sessions,
        "decoys": pool.decoys,
        "sums": json.dumps(pool.sums, separators=(",", ":")),
    }


def read_pool(row: Mapping[str, Any]) -> StoredPool:
    return StoredPool(sessions=row["sessions"], decoys=row["decoys"], sums=json.loads(row["sums"]))


def merged(pools: Iterable[StoredPool]) -> StoredPool:
    """Of the fields that all of them have."""
    first, *others = everything = list(pools)
    shared = [
        name
        for name, sums in first.sums.items()
        if all(len(each.sums.get(name, ())) == len(sums) for each in others)
    ]
    return StoredPool(
        sessions=sum(pool.sessions for pool in everything),
        decoys=sum(pool.decoys for pool in everything),
        sums={name: np.sum([pool.sums[name] for pool in everything], axis=0).tolist() for name in shared},
    )
