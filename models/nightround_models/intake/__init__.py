"""Reads what the ML engineer brings, ONNX exports and data files, and refuses what does not fit."""

from nightround_models.intake.datasets import read_dataset, read_plain
from nightround_models.intake.materials import GivenModel, Materials, prepare

__all__ = ["GivenModel", "Materials", "prepare", "read_dataset", "read_plain"]
