"""What a starting daemon takes over from the disk: alarms always, and an OK only if all is whole."""

import secrets
from collections.abc import Iterable, Iterator

from nightround.engine.engine import Engine
from nightround.raised_alarm import RaisedAlarm
from nightround.report.published import Published
from nightround.store.database import Saved
from nightround.store.rows import DeviceRecord
from nightround.vocabulary import Cause, Level, Restart

MARKS_ON_PAPER = 128

Announcement = tuple[str, Level | None]


def recover(
    engine: Engine,
    device: DeviceRecord,
    saved: Saved,
    published: Published | None,
    number: int,
    reserve: int | None,
) -> Iterator[Announcement]:
    """`published` is the summary that lay on the disk, and `reserve` the time at which that file was made."""
    manifest = engine.bundle.manifest
    if saved.other_bundle:
        earlier = saved.other_bundle
        engine.inherit(
            _from_bundle(earlier.alarms, device.bundle[:4].upper(), manifest.tag), earlier.acknowledged
        )
        engine.start_afresh(None)
        device.history.forget_subgroups()
        yield (
            f"The bundle is now {manifest.name} {manifest.tag}. The history of the earlier one is kept.",
            None,
        )

    behind = published if published and (not saved.device or published.serial > device.serial) else None
    if behind or (device.reserve and not reserve):
        if behind:
            _catch_up(engine, device, behind, count_lost=bool(saved.device))
        engine.blind(Cause.HISTORY_LOST)
        state = (
            "is older than the monitor's last results" if saved.device else "was missing, empty or damaged"
        )
        yield f"The database {state}. Raised alarms are kept.", Level.WATCH
    elif device.number not in (None, number):
        yield f"The database was that of device {device.number}, and is now that of device {number}.", None
    elif device.reserve not in (None, reserve):
        yield "The database has been copied or restored, so later results may be missing from it.", None
    else:
        device.installation = device.installation or _another_mark(0)
        return
    engine.start_afresh(Restart.RESTORED if saved.device else None)
    device.installation = _another_mark(published.summary.installation if published else device.installation)


def _catch_up(engine: Engine, device: DeviceRecord, published: Published, *, count_lost: bool) -> None:
    """The summary has no pools, but it has the alarms, the episodes and the counts."""
    summary, tag = published.summary, engine.bundle.manifest.tag
    engine.inherit([*engine.alarms, *_from_bundle(summary.alarms, summary.tag, tag)], summary.acknowledged)
    if count_lost and summary.tag == tag:
        engine.receive(lost := max(summary.sessions.received - engine.counts.received, 0))
        engine.drop(Cause.HISTORY_LOST, lost)
    history = device.history
    history.totals, history.episodes, history.trend = summary.totals, summary.episodes, summary.trend
    history.add(dropped=summary.sessions.waiting)
    history.counted = engine.counts


def _from_bundle(alarms: Iterable[RaisedAlarm], theirs: str, ours: str) -> Iterator[RaisedAlarm]:
    for alarm in alarms:
        origin = alarm.earlier_bundle or theirs
        yield alarm.model_copy(update={"earlier_bundle": None if origin == ours else origin})


def _another_mark(old: int) -> int:
    return old % MARKS_ON_PAPER + 1 + secrets.randbelow(MARKS_ON_PAPER - 1)
