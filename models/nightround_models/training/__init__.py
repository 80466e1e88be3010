"""Trains verifiers from the maker's data, and fits the error estimate to them."""

from nightround_models.training.calibration import Estimator, fit_estimators
from nightround_models.training.candidates import Budget, Candidate
from nightround_models.training.operations import count_operations
from nightround_models.training.shift_simulation import SecondOpinion
from nightround_models.training.trainer import Training, train_verifiers

__all__ = [
    "Budget",
    "Candidate",
    "Estimator",
    "SecondOpinion",
    "Training",
    "count_operations",
    "fit_estimators",
    "train_verifiers",
]
