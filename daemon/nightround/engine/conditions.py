"""What OK means. The screen, the exit status, the paper code and the fleet report all show this level."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from nightround.vocabulary import Level, Restart

if TYPE_CHECKING:
    from nightround.engine.summary import Summary

RECENT_POOLS = 9
LOOK_AGAIN = "Look again after {pool} more patients."
RUN_DOCTOR = "Run `sudo nightround doctor` to find out why."


class Condition(NamedTuple):
    """Something that keeps the monitor from vouching for the model."""

    name: str
    holds: Callable[["Summary"], object]
    why: str
    what_to_do: str


STOPPED = Condition(
    "stopped", lambda _: True, "The monitor is not running, so new sessions go unchecked.", RUN_DOCTOR
)

# The first that holds is the one shown.
CONDITIONS = (
    Condition(
        "silent",
        lambda summary: summary.silent,
        "No session has come for unusually long, or the monitor has started three times without one.",
        "Look again after the next visit. If it stays so, call the maker.",
    ),
    Condition(
        "backlog",
        lambda summary: summary.sessions.waiting > RECENT_POOLS * summary.pool,
        "Too many sessions are waiting to be checked, so the figures are out of date.",
        "Leave the device idle for a while. If that does not help, restart the application.",
    ),
    Condition(
        "few_patients",
        lambda summary: summary.visits_since_pool > 2 * RECENT_POOLS * summary.pool,
        "The latest visits are by too few different patients to be judged without showing one of them.",
        "Tell the maker, if this lasts.",
    ),
    Condition(
        "acknowledged",
        lambda summary: not summary.recent and summary.restart is Restart.ACKNOWLEDGED,
        "Too few patients have been checked since the alarm was acknowledged.",
        LOOK_AGAIN,
    ),
    Condition(
        "restored",
        lambda summary: not summary.recent and summary.restart is Restart.RESTORED,
        "The monitor's history was restored or copied here, so it does not vouch for this device.",
        LOOK_AGAIN,
    ),
    Condition(
        "no_pool",
        lambda summary: not summary.recent,
        "Too few patients have been checked so far.",
        LOOK_AGAIN,
    ),
    Condition(
        "untrusted",
        lambda summary: summary.recent and not summary.recent.trusted,
        "Many inputs are unfamiliar, so the estimate cannot be trusted.",
        "Check the sensors and their settings. If this lasts, call the maker.",
    ),
    Condition(
        "above_limit",
        lambda summary: summary.recent and any(each.past_limit for each in summary.recent.estimates),
        "An estimate is past its limit, though not yet clearly enough for an alarm.",
        LOOK_AGAIN,
    ),
    Condition(
        "evidence",
        lambda summary: summary.troubled,
        "The latest patients point to a fault, though not yet clearly enough for an alarm.",
        LOOK_AGAIN,
    ),
)


def unmet(summary: "Summary", running: bool) -> Condition | None:
    return next((each for each in CONDITIONS if each.holds(summary)), None) if running else STOPPED


def level(summary: "Summary", running: bool) -> Level:
    for raised in (Level.ALERT, Level.WATCH):
        if any(alarm.level is raised for alarm in summary.alarms):
            return raised
    return Level.UNKNOWN if unmet(summary, running) else Level.OK
