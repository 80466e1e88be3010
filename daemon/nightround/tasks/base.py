"""What every task can do."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from nightround.stats.arrays import Array, Bools, Floats, Ints
from nightround.tasks.formatting import format_error
from nightround.tasks.names import match_names

Activation = Literal["none", "softmax", "sigmoid"]

RANGE_SLACK = 1e-3  # by which rounding may carry a probability past 0 or 1
ROUNDING_MARGIN = 0.02


class LabelError(ValueError):
    """Labels that cannot be read. It quotes no value, so the device may show it."""

    def __init__(self, wanted: str, row: int | None = None, column: int = 0) -> None:
        super().__init__(f"Each must be {wanted}.")
        self.row, self.column = row, column
        """Of the first unreadable value. No row means that the shape is wrong."""


@dataclass(frozen=True, kw_only=True)
class Task(ABC):
    """How one output is read, when it is wrong, and how far two answers lie apart.

    Predictions have the shape (..., records, width). Labels have the shape (records, width), or
    (records,) where the classes are `exclusive`. Callers read the tags, and never test the name.
    """

    name: ClassVar[str]

    probabilities: ClassVar[bool] = True
    """The columns are probabilities, and the loss is a share. Otherwise they are values, with a unit."""
    exclusive: ClassVar[bool] = False
    """A record has one class: the columns add up to 1, and a label is the index of a column."""
    spatial: ClassVar[bool] = False
    """The columns are the pixels of masks."""

    width: int = 1
    classes: tuple[str, ...] = ()
    """The name of each class, label, value or structure."""
    codes: tuple[str, ...] = ()
    """What else files and the model call each class, such as 0 and 1 beside "alive" and "dead"."""
    threshold: float | tuple[float, ...] | None = None
    """Where the decision turns, for all parts or for each."""
    unit: str = ""
    mask_shape: tuple[int, ...] = ()
    background: bool = False
    """A pixel belongs to one structure or to the background, and the model gives a channel for that too."""

    @property
    def parts(self) -> int:
        """How many classes, labels, values or structures there are."""
        return self.width // math.prod(self.mask_shape)

    @property
    def part_names(self) -> tuple[str, ...]:
        return self.classes or tuple(map(str, range(self.parts)))

    @property
    def activation(self) -> Activation:
        """What turns a network's scores into a prediction."""
        return "softmax" if self.exclusive else "sigmoid" if self.probabilities else "none"

    @property
    def decides(self) -> bool:
        """Whether `decide` means anything: a value needs a clinical threshold."""
        return self.probabilities or self.threshold is not None

    @property
    def max_loss(self) -> float:
        return 1.0 if self.probabilities else math.inf

    @property
    def error_unit(self) -> str | None:
        """None where the error is a share."""
        return None if self.probabilities else self.unit

    @property
    def prediction_form(self) -> str:
        """For a message: what one record's prediction must be."""
        return f"{self.width} " + (
            "probabilities between 0 and 1" if self.probabilities else "finite number(s)"
        )

    @property
    def label_form(self) -> str:
        return f"{self.width} " + ("value(s) of 0 or 1" if self.probabilities else "number(s)")

    def decode(self, raw: Array, activation: Activation = "none") -> Floats:
        """Predictions from (records, columns) as a model returned them. ValueError on another width."""
        values = activate(np.asarray(raw, float), activation)
        if values.shape[1] != self.width:
            raise ValueError(f"{values.shape[1]} columns, not {self.width}")
        return values

    def well_formed(self, predictions: Floats) -> Bools:
        """Per record: finite, and probabilities where the task calls for them."""
        if self.probabilities:
            fine = (predictions >= -RANGE_SLACK) & (predictions <= 1 + RANGE_SLACK)
        else:
            fine = np.isfinite(predictions)
        return (
            np.ones(fine.shape[:-1], bool) if fine.all() else np.asarray(fine.all(axis=-1))
        )  # the first is faster

    def parse_labels(self, given: Array) -> Array:
        """Labels from numbers or text with a row per record. Raises LabelError."""
        given = given.reshape(len(given), -1)
        if given.shape[1] != self.width:
            raise LabelError(self.label_form)
        if self.probabilities:
            return self.look_up(given, lambda names: match_names(names, ("0", "1"))).astype(float)
        values = given.astype(float) if given.dtype.kind in "biuf" else np.vectorize(_number, [float])(given)
        self.require(np.isfinite(values))
        return np.asarray(values)

    def targets(self, labels: Array) -> Floats:
        """The predictions of a model that is always right, and sure of it."""
        return np.asarray(labels, float)

    def decide(self, predictions: Floats) -> Array:
        """Whether each column is above its threshold or, where classes are exclusive, a class index."""
        return np.asarray(predictions > np.asarray(0.5 if self.threshold is None else self.threshold))

    @abstractmethod
    def part_losses(self, predictions: Floats, labels: Array) -> Floats:
        """(..., records, parts), or a single column where the classes are exclusive."""

    def loss(self, predictions: Floats, labels: Array) -> Floats:
        """Per record. Its mean is the error."""
        return np.asarray(self.part_losses(predictions, labels).mean(axis=-1))

    @abstractmethod
    def implied_part_losses(self, predictions: Floats, belief: Floats, residual: Floats) -> Floats:
        """The `part_losses` to expect if the label follows `belief`: for values, give or take `residual`."""

    def implied_loss(self, predictions: Floats, belief: Floats, residual: Floats) -> Floats:
        return np.asarray(self.implied_part_losses(predictions, belief, residual).mean(axis=-1))

    def distance(self, one: Floats, other: Floats) -> Floats:
        """Per record, in the unit of the loss."""
        return np.asarray(np.abs(one - other).mean(axis=-1))

    def disagree(self, one: Floats, other: Floats) -> Bools:
        """Per record, whether two predictions lead to different decisions."""
        return np.asarray((self.decide(one) != self.decide(other)).any(axis=-1))

    def deviation(self, one: Floats, other: Floats) -> Floats:
        """Per record, the gap between two runs of one model. A mismatch margin applies to it."""
        return np.asarray(np.abs(one - other).max(axis=-1))

    def mismatch_margin(self, predictions: Floats) -> float:
        """The `deviation` that half precision or a GPU may cause, for a model with these predictions."""
        if self.probabilities:
            return ROUNDING_MARGIN
        # As large a share of the range as for a probability, plus two steps of half precision.
        spread, largest = predictions.std(axis=0).max(), np.abs(predictions).max()
        return float(2 * ROUNDING_MARGIN * spread + 2.0**-9 * largest + 1e-9)

    def format_error(self, value: float, tolerance: float | None = None, bare: bool = False) -> str:
        return format_error(value, self.error_unit, tolerance, bare)

    def class_indices(self, names: Collection[str]) -> dict[str, int]:
        """The column of each name that means a class. They are read all as names or all as codes."""
        return max(match_names(names, self.part_names), match_names(names, self.codes), key=len)

    def look_up(self, given: Array, meaning: Callable[[list[str]], Mapping[str, int]]) -> Ints:
        """What each of (records, columns) values means, asking once for all that are distinct."""
        distinct, index = np.unique(
            given.astype(str) if given.dtype == object else given, return_inverse=True
        )
        names = distinct.astype(str).tolist()
        known = meaning(names)
        found = np.array([known.get(name, -1) for name in names])[index].reshape(given.shape)
        self.require(found >= 0)
        return np.asarray(found)

    def require(self, readable: Bools) -> None:
        if not readable.all():
            row, column = np.unravel_index(readable.argmin(), readable.shape)
            raise LabelError(self.label_form, int(row), int(column))


def activate(scores: Floats, activation: Activation) -> Floats:
    """A softmax runs along the second axis."""
    with np.errstate(all="ignore"):
        if activation == "sigmoid":
            return np.asarray(1 / (1 + np.exp(-scores)))
        if activation == "softmax":
            odds = np.exp(scores - scores.max(axis=1, keepdims=True))
            return np.asarray(odds / odds.sum(axis=1, keepdims=True))
    return scores


def _number(value: str | float | None) -> float:
    try:
        return math.nan if value is None else float(value)
    except (ValueError, TypeError, OverflowError):
        return math.nan
