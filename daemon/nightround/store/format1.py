"""Converts a database of format 1. All that it held is kept, but for its sums of the inputs' own values."""

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sqlite_utils import Database

from nightround.alarms import ALARMS, AlarmState
from nightround.alarms.base import CALL
from nightround.bundle.channels import describe_suspect
from nightround.bundle.manifest import Advice, Manifest
from nightround.engine.episodes import History
from nightround.engine.snapshot import CohortState, Snapshot, StoredPool
from nightround.engine.summary import SessionCounts
from nightround.engine.usage import Usage
from nightround.raised_alarm import RaisedAlarm
from nightround.store import rows
from nightround.stored import Named, today
from nightround.vocabulary import Direction, Restart

Row = dict[str, Any]
INPUT_SUMS = "traits"
STAKES = 4


def convert(db: Database, manifest: Manifest, change_tables: Callable[[], None]) -> None:
    """Names come from `manifest`, for the series that is its own. Other series have only numbers."""
    device = next(db.table("device").rows, None)
    all_series, pools = list(db.table("series").rows), list(db.table("pools").rows)
    change_tables()
    history = History()
    for series in all_series:
        own = manifest if manifest.digest == series["bundle"] else None
        snapshot = _convert_series(db, series, [row for row in pools if row["series"] == series["id"]], own)
        history.counted = SessionCounts()
        history.count(snapshot.counts)
        if device and device["bundle"] == series["bundle"]:
            history.explain(snapshot.alarms, snapshot.alarms)
    if device:
        usage = Usage(application_seen=device["application_seen"], silent_hours=device["silent_hours"])
        record = rows.DeviceRecord(
            serial=device["serial"], bundle=device["bundle"], usage=usage, history=history
        )
        db.table("device").insert({"id": 1, **rows.checked_columns(record, "record")})


def _convert_series(db: Database, series: Row, pools: list[Row], manifest: Manifest | None) -> Snapshot:
    old, layouts = json.loads(rows.checked_text(series, "snapshot")), json.loads(series["cells"])
    cohorts = []
    for index, cohort in enumerate(old["cohorts"]):
        layout = layouts["subgroup" if index else "everyone"]
        own = [
            row | {"sums": np.frombuffer(row["sums"], "<f8").tolist()}
            for row in pools
            if row["cohort"] == index
        ]
        if cohort["open"]:  # it has its decoys already, and is sealed as it stands
            number = cohort["pools"] + 1
            place = {"series": series["id"], "cohort": index, "first": number, "last": number, "day": today()}
            own.append(place | cohort["open"])
        db.table("pools").insert_all(row | rows.pool_columns(_pool(row, layout)) for row in own)
        cohorts.append(_cohort(cohort, layout))
    cohorts[0].alarms["coverage"] = AlarmState(statistic=old["coverage_wealth"])
    counts = SessionCounts().after(old["counts"]["received"], old["counts"]["verified"])
    for cause, count in old["counts"]["dropped"].items():
        counts = counts.after(dropped=count, cause=cause)
    snapshot = Snapshot(
        counts=counts,
        cohorts=cohorts,
        alarms=[_alarm(alarm, manifest) for alarm in old["alarms"]],
        acknowledged=old["acknowledged"],
        outcomes=old["outcomes"],
    )
    if old["unproven"]:
        snapshot.restart, cohorts[0].recent = Restart.ACKNOWLEDGED, []
    meanings = {name: meaning for name, (_, meaning) in layouts["everyone"].items() if name != INPUT_SUMS}
    db.table("series").update(
        series["id"], {"fields": json.dumps(meanings), **rows.checked_columns(snapshot, "snapshot")}
    )
    return snapshot


def _cohort(old: Row, layout: Row) -> CohortState:
    sealed = [_pool(pool, layout) for pool in (old["total"], old["open"]) if pool]
    harm, others = np.split(np.reshape(old["wealth"], (-1, STAKES)), layout["risk"][0])
    # The last test judged sums of the inputs, and has no successor.
    tests = {"harm": harm, "divergence": others[:-3], "mismatch": others[-3:-2], "novelty": others[-2:-1]}
    return CohortState(
        pools=old["pools"] + bool(old["open"]),
        recent=[_pool(pool, layout) for pool in old["recent"]],
        total=rows.merged(sealed) if sealed else None,
        alarms={name: AlarmState(statistic=found.ravel().tolist()) for name, found in tests.items()},
    )


def _pool(old: Row, layout: Row) -> StoredPool:
    values = iter(old["sums"])
    sums = {name: [next(values) for _ in range(math.prod(shape))] for name, (shape, _) in layout.items()}
    sums.pop(INPUT_SUMS, None)
    return StoredPool(sessions=old["sessions"], decoys=old["decoys"], sums=sums)


def _alarm(old: Row, manifest: Manifest | None) -> RaisedAlarm:
    def named(index: int | None, names: Any) -> Named | None:
        return None if index is None else Named(index=index, name=names[index] if names else index)

    kind = ALARMS[old["name"]]
    advice = (manifest.advice if manifest else {}).get(old["name"], Advice())
    several = manifest and len(manifest.outputs) > 1 and old["output"] is not None
    alarm = RaisedAlarm(
        **{key: old[key] for key in ("name", "level", "session", "direction", "drift", "cause")},
        kind=manifest.metrics[old["measure"]].kind if manifest and old["measure"] is not None else None,
        output=manifest.outputs[old["output"]].name if manifest and several else None,
        group=named(old["group"], manifest and manifest.groups),
        suspect=named(old["channel"], manifest and manifest.channels),
        action=advice.action,
        contact=advice.contact,
    )
    finding, remedy = kind.finding(alarm), kind.remedy
    if manifest and alarm.suspect and not alarm.cause:
        direction = old["direction"] and Direction(old["direction"])
        moved, check = describe_suspect(alarm.suspect.index, direction, manifest.inputs)
        finding, remedy = f"{moved}.", f"{check}, then {CALL}"
    return alarm.model_copy(update={"finding": finding, "remedy": remedy})
