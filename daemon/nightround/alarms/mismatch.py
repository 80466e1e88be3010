"""The application reports other outputs than the certified model gives for the same inputs."""

import numpy as np

from nightround.alarms.base import RUN_DOCTOR, Alarm
from nightround.stats.alarms import evidence
from nightround.stats.arrays import Floats
from nightround.stats.scores import Scores
from nightround.vocabulary import Level

MISMATCHED = 0.02  # in half precision, a tree now and then takes the other branch


class MismatchAlarm(Alarm):
    name = "mismatch"
    headline = "The application's results are not those of the certified model."
    level = Level.ALERT
    remedy = RUN_DOCTOR
    from_inputs = False
    on_site = True

    def evidence(self, scores: Scores) -> Floats:
        return evidence(scores.mismatch[:, np.newaxis], 0, MISMATCHED)
