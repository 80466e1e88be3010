"""The two kinds of data file behind one interface: named things that have a row per record."""

import math
import os
import zipfile
import zlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import TypeAlias

import numpy as np

from nightround.errors import NightroundError
from nightround.stats.arrays import Array
from nightround.tables import fold, is_missing, read_table
from nightround.tasks.names import YES_AND_NO

OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".npy", ".mat", ".h5", ".hdf5", ".pkl", ".pt", ".json")
TELLING_ROWS = 200
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, SyntaxError, TokenError, MemoryError)


class Arrays:
    """An .npz file. An array is read when it is first asked for."""

    noun = "array"

    def __init__(self, path: Path) -> None:
        self.source = str(path)
        self._loaded: dict[str, Array] = {}
        try:
            with zipfile.ZipFile(path) as archive:
                members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        except OSError as error:
            raise NightroundError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        except (ValueError, *DAMAGE):
            raise self._damaged() from None
        self.names = [member.filename.removesuffix(".npy") for member in members]
        if (size := sum(member.file_size for member in members)) > _memory_bytes():
            raise NightroundError(
                f"{path} unpacks to {size / 2**30:,.0f} GB, more than this computer's memory. Use a sample."
            )

    def has(self, name: str) -> bool:
        return fold(name) in map(fold, self.names)

    def array(self, name: str) -> Array:
        if name not in self._loaded:
            array = self._load(name)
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
        if array.dtype.names:
            raise NightroundError(
                f"{self.source}: {name!r} is a record array. Save its columns with DataFrame.to_numpy, "
                "or as a CSV, which keeps their names."
            )
        if array.dtype.kind not in "biuf":
            raise NightroundError(
                f"{self.source}: {name!r} holds {array.dtype.name}, not numbers. "
                'Save it with .astype("float32").'
            )
        return array

    def block(self, names: Sequence[str]) -> Array:
        """Side by side, as (records, columns)."""
        return np.hstack([array.reshape(len(array), -1) for array in map(self.numbers, names)])

    def identifiers(self, name: str) -> Array:
        """One whole number or text per record. A missing one is empty text."""
        array = self.array(name)
        if array.size != len(array) or array.dtype.kind == "V":
            raise NightroundError(
                f"{self.source}: {name!r} has the shape {array.shape}. Give it one value for each record."
            )
        array = array.reshape(-1)
        if array.dtype.kind in "iu":
            return array
        values, index = np.unique(array, return_inverse=True)
        return np.array([_as_text(value) for value in values.tolist()])[index]

    def error(self, row: int, name: str, problem: str) -> NightroundError:
        values = self.array(name)[row]
        value = f"{values.item()!r:.60}" if values.size == 1 else "a value"
        return NightroundError(f"{self.source}, {name}[{row}]: {value} {problem}")

    def _load(self, name: str) -> Array:
        alike = [name] if name in self.names else [own for own in self.names if fold(own) == fold(name)]
        if len(alike) != 1:
            raise NightroundError(
                f"{self.source} has no array {name!r}. It has: {listed(self.names)}. "
                f"Name it when you save, as in np.savez(file, {name}=...)."
            )
        try:
            with np.load(self.source, allow_pickle=False) as archive:
                return np.asarray(archive[alike[0]])
        except (ValueError, OSError, KeyError, *DAMAGE) as error:
            if "Object arrays" not in str(error):
                raise self._damaged() from None
            raise NightroundError(
                f"{self.source}: {name!r} holds Python objects, and loading those could run code. Save text "
                'with np.asarray(values, str) and numbers with .astype("float32"). Pad records of unequal '
                "length, and add `lengths`."
            ) from None

    def _damaged(self) -> NightroundError:
        return NightroundError(f"{self.source} is damaged, or is not an .npz file. Save it with np.savez.")


class Sheet:
    """A CSV file."""

    noun = "column"

    def __init__(self, path: Path, wanted: Collection[str]) -> None:
        self.table = read_table(path, wanted)
        self.source, self.names = self.table.source, self.table.columns
        self.has, self.error = self.table.has, self.table.error
        if not len(self.table):
            raise NightroundError(f"{self.source} has a header but no rows. Add a row for each record.")

    def numbers(self, name: str) -> Array:
        try:
            return self.table.numbers(name)
        except NightroundError:
            cells = [YES_AND_NO.get(cell.casefold(), cell) for cell in self.table.text(name)]
            if not all(cell in ("0", "1") or is_missing(cell) for cell in set(cells)):
                raise
            return np.array([math.nan if is_missing(cell) else float(cell) for cell in cells])

    def block(self, names: Sequence[str]) -> Array:
        """Side by side, as (records, columns). Columns of plain numerals are read together, for speed."""
        top = replace(self.table, rows=self.table.rows[:TELLING_ROWS])
        plain = [name for name in names if YES_AND_NO.keys().isdisjoint(map(str.casefold, top.text(name)))]
        try:
            read = dict(zip(plain, self.table.block(plain).T, strict=True)) if plain else {}
        except NightroundError:
            read = {}  # the first yes may come late; any other fault is raised again below
        return np.column_stack([read[name] if name in read else self.numbers(name) for name in names])

    def identifiers(self, name: str) -> Array:
        """Any run of spaces, breaking or not, is one."""
        return np.array([" ".join(cell.split()) for cell in self.table.text(name)])


DataFile: TypeAlias = Arrays | Sheet


def open_data(path: Path, wanted: Collection[str] = ()) -> DataFile:
    """`wanted` names columns that a CSV may have, which tells its header from a title."""
    if path.suffix.lower() in OTHER_FORMATS:
        raise NightroundError(f"Cannot read {path}. Save the data as CSV, or as .npz with np.savez.")
    return Arrays(path) if path.suffix.lower() == ".npz" else Sheet(path, wanted)


def listed(names: Iterable[object], most: int = 30) -> str:
    shown = [f"{name!r:.60}" for name in names]
    return (
        ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "") or "none"
    )


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else str(int(value) if value.is_integer() else value)
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()


def _memory_bytes() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
