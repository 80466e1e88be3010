"""Going away: use `RaisedAlarm.finding` and `nightround.causes`."""

from nightround.causes import CAUSE_IN_WORDS as CAUSES  # noqa: F401


def finding(alarm, raised=()):
    return alarm.finding
