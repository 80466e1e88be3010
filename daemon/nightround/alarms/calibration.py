"""Late outcomes contradict the model. Its test is in `nightround.outcomes`, since it judges no pool."""

from nightround.alarms.base import Alarm, Test, the_model
from nightround.raised_alarm import RaisedAlarm
from nightround.vocabulary import Level


class CalibrationAlarm(Alarm):
    name = "calibration"
    headline = "Later outcomes show that the model is off."
    level = Level.ALERT
    from_inputs = False
    from_outcomes = True

    def list_tests(self) -> list[Test]:
        return []

    @classmethod
    def finding(cls, alarm: RaisedAlarm) -> str:
        return f"{the_model(alarm)} has been off in the outcomes that came in later."
