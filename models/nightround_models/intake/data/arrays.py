"""Data that are typed already: a DataFrame, a mapping of arrays, or what a binary file holds."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nightround.errors import NightroundError
from nightround.stats.arrays import Array
from nightround.tables import fold
from nightround.tables.numerals import parse_number
from nightround_models.intake.data.files import DataFile, listed, yes_and_no


@dataclass(frozen=True, eq=False)
class InMemory:
    """A DataFrame or a mapping, in place of a file. A mapping may name an .npy file for any array."""

    name: str
    arrays: Mapping[str, Any]
    is_frame: bool

    @classmethod
    def of(cls, data: Any, name: str) -> "InMemory":
        if isinstance(data, cls):
            return data
        if not hasattr(data, "keys"):
            raise NightroundError(
                f"{name} cannot be a {type(data).__name__}. Give a path, a pandas DataFrame, "
                'or arrays by name, such as {"x": x, "y": y}.'
            )
        if is_frame := hasattr(data, "reset_index"):
            data = data.reset_index([level for level in data.index.names if level and level not in data])
        arrays = {str(key): data[key] for key in data}
        if len(arrays) < len(data.keys()):
            raise NightroundError(f"{name} has two columns of one name. Keep one.")
        return cls(name, arrays, is_frame)

    def __str__(self) -> str:
        return self.name


class Arrays(DataFile):
    """An array is loaded when it is first asked for."""

    def __init__(
        self, source: str, names: Iterable[str], load: Callable[[str], Any], tabular: bool, first_row: int = 0
    ) -> None:
        self.source, self.names, self.tabular, self.first_row = source, list(names), tabular, first_row
        self._load = load
        self._loaded: dict[str, Array] = {}

    def array(self, name: str) -> Array:
        if name not in self._loaded:
            array = self._typed(self._load(self._own_name(name)), name)
            if not array.ndim or not array.size:
                raise NightroundError(f"{self.source}: {name!r} is empty. It needs a row for each record.")
            first, rows = next(iter(self._loaded.items()), (name, array))
            if len(array) != len(rows):
                raise NightroundError(
                    f"{self.source}: {name!r} has {len(array):,} rows and {first!r} has {len(rows):,}. "
                    "Give every array one row for each record, along its first axis."
                )
            self._loaded[name] = array
        return self._loaded[name]

    def numbers(self, name: str) -> Array:
        array = self.array(name)
        if array.dtype.kind in "biuf":
            return array
        if array.dtype.kind == "U" and array.ndim == 1:
            return self._parsed(name)
        if array.dtype.names:
            raise NightroundError(
                f"{self.source}: {name!r} is a record array. Save its columns with DataFrame.to_numpy, "
                "or as a CSV, which keeps their names."
            )
        raise NightroundError(
            f'{self.source}: {name!r} holds {array.dtype.name}, not numbers. Save it with .astype("float32").'
        )

    def error(self, row: int, name: str, problem: str) -> NightroundError:
        values = self.array(name)[row]
        value = f"{values.item()!r:.60}" if values.size == 1 else "a value"
        return NightroundError(f"{self.source}, {name}[{self.first_row + row}]: {value} {problem}")

    def _own_name(self, name: str) -> str:
        alike = [own for own in self.names if own == name] or [
            own for own in self.names if fold(own) == fold(name)
        ]
        if len(alike) != 1:
            raise NightroundError(
                f"{self.source} has {len(alike) or 'no'} {self.noun}{'s' * bool(alike)} {name!r}, and needs "
                f"one. It has: {listed(self.names)}."
            )
        return alike[0]

    def _parsed(self, name: str) -> Array:
        """A column that pandas left as text, because of a yes or a question mark."""
        cells, first_rows, index = np.unique(self.array(name), return_index=True, return_inverse=True)
        if (values := yes_and_no(cells.tolist())) is None:
            values = np.empty(len(cells))
            for at, cell in enumerate(cells.tolist()):
                try:
                    values[at] = parse_number(cell, ".")
                except ValueError:
                    problem = "is not a number. Correct it, or leave it blank."
                    raise self.error(int(first_rows[at]), name, problem) from None
        return np.asarray(values[index])

    def _typed(self, values: Any, name: str) -> Array:
        try:
            return _without_objects(values)
        except ValueError:
            raise NightroundError(
                f"{self.source}: the records of {name!r} differ in shape. "
                "Pad them at the end, and add `lengths`."
            ) from None


def _without_objects(values: Any) -> Array:
    """Python objects become text, and a column that holds an array in each row becomes one array."""
    array = np.asarray(values)
    if array.dtype != object or not array.size or not array.ndim:
        return array
    if isinstance(array.flat[0], np.ndarray | list):
        return np.stack([_without_objects(record) for record in array])
    missing = [each is None or (isinstance(each, float) and math.isnan(each)) for each in array.flat]
    text = np.where(np.reshape(missing, array.shape), "", array.astype(str))
    return np.asarray(text if array.ndim == 1 else np.where(text == "", np.nan, array).astype(float))
