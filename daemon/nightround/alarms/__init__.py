"""The alarms, one class each, in the order in which the screen explains them."""

from nightround.alarms.base import Alarm, AlarmState, Batch, Judgement, PoolField, Test
from nightround.alarms.calibration import CalibrationAlarm
from nightround.alarms.coverage import CoverageAlarm
from nightround.alarms.divergence import DivergenceAlarm
from nightround.alarms.harm import HarmAlarm
from nightround.alarms.mismatch import MismatchAlarm
from nightround.alarms.novelty import NoveltyAlarm
from nightround.alarms.predictions import PredictionsAlarm
from nightround.registry import Registry

__all__ = ["ALARMS", "Alarm", "AlarmState", "Batch", "Judgement", "PoolField", "Test"]

ALARMS: Registry[Alarm] = Registry(
    "alarm",
    MismatchAlarm,
    HarmAlarm,
    CalibrationAlarm,
    DivergenceAlarm,
    NoveltyAlarm,
    PredictionsAlarm,
    CoverageAlarm,
)
