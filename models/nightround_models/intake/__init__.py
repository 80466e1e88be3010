"""Reads what the ML engineer brings, models and data, and refuses what does not fit."""

from typing import TYPE_CHECKING, Any

from nightround_models.intake.data.datasets import DataReader, read_plain
from nightround_models.intake.data.files import listed
from nightround_models.intake.data.inputs import describe_shape
from nightround_models.intake.data.naming import usual_name
from nightround_models.intake.data.opening import Data

if TYPE_CHECKING:
    from nightround_models.intake.materials import GivenModel, Materials, prepare

__all__ = [
    "Data",
    "DataReader",
    "GivenModel",
    "Materials",
    "describe_shape",
    "listed",
    "prepare",
    "read_plain",
    "usual_name",
]


def __getattr__(name: str) -> Any:
    """`replay` only reads data, and need not wait for the recipe and the model checks to be imported."""
    if name not in __all__:
        raise AttributeError(name)
    from nightround_models.intake import materials

    return getattr(materials, name)
