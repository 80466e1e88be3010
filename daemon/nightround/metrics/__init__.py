"""What a tolerance of the risk file applies to. Importing this loads no numpy, so `status` starts quickly."""

from nightround.metrics.auroc import AreaUnderROC
from nightround.metrics.base import Cases, Metric, calls_positives
from nightround.metrics.dice import Dice
from nightround.metrics.error import Error
from nightround.metrics.npv import NegativePredictiveValue
from nightround.metrics.ppv import PositivePredictiveValue
from nightround.metrics.sensitivity import Sensitivity
from nightround.metrics.specificity import Specificity
from nightround.registry import Registry

METRICS: Registry[Metric] = Registry(
    "metric",
    Error,
    Sensitivity,
    Specificity,
    PositivePredictiveValue,
    NegativePredictiveValue,
    AreaUnderROC,
    Dice,
)

__all__ = ["METRICS", "Cases", "Error", "Metric", "calls_positives"]
