"""Trains verifiers from the maker's data, and fits the error estimate to them.

`distillation` and `networks` make the verifiers, `shifts` tries them on simulated faults and case mixes,
and `calibration` fits the estimate to what that showed.
"""

from nightround_models.training.calibration.error_fit import Estimator, fit_estimators
from nightround_models.training.candidates import Candidate, Predictor
from nightround_models.training.operations import count_operations
from nightround_models.training.settings import TrainerSettings
from nightround_models.training.shifts.second_opinion import SecondOpinion
from nightround_models.training.trainer import Training, train_stand_in, train_verifiers

__all__ = [
    "Candidate",
    "Estimator",
    "Predictor",
    "SecondOpinion",
    "TrainerSettings",
    "Training",
    "count_operations",
    "fit_estimators",
    "train_stand_in",
    "train_verifiers",
]
