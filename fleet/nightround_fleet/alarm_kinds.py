"""The class behind an alarm's name in a code."""

from nightround.alarms import ALARMS, Alarm


class UnknownAlarm(Alarm):
    headline = "An alarm that the device's screen explains."


def alarm_kind(name: str) -> type[Alarm]:
    """A code may come from a later release, or from a device with an alarm of the maker's own."""
    return ALARMS.by_name.get(name, UnknownAlarm)
