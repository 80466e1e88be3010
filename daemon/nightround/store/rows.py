"""What may be written, and its form on disk. Of patients, these types can hold only tallies and counts."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import NonNegativeInt
from pydantic_core import to_json

from nightround.bundle.manifest import Manifest
from nightround.engine.fields import describe
from nightround.engine.snapshot import Snapshot
from nightround.stats.tally import Tally
from nightround.stored import Stored

SUM_TYPE = "<f8"
TALLY_KEYS = {"sessions", "decoys", "sums"}


class Device(Stored):
    """What outlasts a change of bundle."""

    serial: NonNegativeInt = 0
    bundle: str = ""
    application_seen: bool = False
    silent_hours: NonNegativeInt = 0


def tally_columns(tally: Tally) -> dict[str, object]:
    return {"sessions": tally.sessions, "decoys": tally.decoys, "sums": tally.sums.astype(SUM_TYPE).tobytes()}


def read_tally(row: Mapping[str, Any]) -> Tally:
    return Tally(row["sessions"], row["decoys"], np.frombuffer(row["sums"], SUM_TYPE))


def snapshot_columns(snapshot: Snapshot) -> dict[str, object]:
    text = to_json(snapshot.model_dump(), fallback=np.ndarray.tolist)
    return {"snapshot": text.decode(), "checksum": zlib.crc32(text)}


def read_snapshot(row: Mapping[str, Any]) -> Snapshot:
    """Raises ValueError if it is damaged: SQLite itself does not notice a changed digit."""
    if zlib.crc32(str(row["snapshot"]).encode()) != row["checksum"]:
        raise ValueError("the checksum differs")
    return Snapshot.model_validate(json.loads(row["snapshot"], object_hook=_revive_tally))


def cells_column(manifest: Manifest) -> str:
    """Lets the history be read, and audited, long after its bundle is gone."""
    return json.dumps({"everyone": describe(manifest), "subgroup": describe(manifest, subgroup=True)})


def _revive_tally(fields: dict[str, Any]) -> object:
    if fields.keys() != TALLY_KEYS:
        return fields
    return Tally(fields["sessions"], fields["decoys"], np.array(fields["sums"], float))
