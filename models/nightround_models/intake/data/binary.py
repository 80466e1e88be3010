"""Opens .npz, .npy and Parquet files, whole or in parts."""

import math
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from io import FileIO
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from nightround.errors import NightroundError, cannot_read
from nightround.stats.arrays import Array
from nightround.tables import fold
from nightround_models.intake.data.arrays import Arrays, InMemory
from nightround_models.intake.data.files import PART_BYTES

DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, SyntaxError, TokenError, MemoryError)

Opener = Callable[[], IO[bytes]]


class _NpyHeader(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype[Any]
    start: int

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize


def open_memory(data: InMemory) -> Arrays:
    arrays = {name: _mapped(each) if isinstance(each, Path) else each for name, each in data.arrays.items()}
    flat = all(np.ndim(next(iter(each), 0)) == 0 for each in arrays.values() if np.iterable(each))
    return Arrays(data.name, arrays, arrays.__getitem__, flat and (data.is_frame or _no_x(arrays)))


def read_npy(path: Path, in_parts: bool) -> Iterator[Arrays]:
    """One file holds `x`, and a folder holds a file for each array. Whole files are memory-mapped."""
    files = {each.stem: each for each in sorted(path.glob("*.npy"))} if path.is_dir() else {"x": path}
    if not files:
        raise NightroundError(f"{path} is a folder with no .npy file. Name a data file.")
    openers: dict[str, Opener] = {name: partial(FileIO, file) for name, file in files.items()}
    yield from _arrays(path, openers, lambda name: _mapped(files[name]), in_parts)


def read_npz(path: Path, in_parts: bool) -> Iterator[Arrays]:
    def load(name: str) -> Array:
        with _reading(path, name), np.load(path, allow_pickle=False) as arrays:
            if (size := arrays.zip.getinfo(f"{name}.npy").file_size) > _memory_bytes():
                raise NightroundError(
                    f"{path}: {name!r} unpacks to {size / 2**30:,.0f} GB, more than this computer's memory. "
                    "Save a folder of .npy files, or use a sample."
                )
            return np.asarray(arrays[name])

    with _reading(path):
        archive = zipfile.ZipFile(path)
    with archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        openers: dict[str, Opener] = {name[:-4]: partial(archive.open, name) for name in members}
        yield from _arrays(path, openers, load, in_parts)


def read_parquet(path: Path, in_parts: bool) -> Iterator[Arrays]:
    import pyarrow as pa
    from pyarrow import parquet

    def as_arrays(table: Any, first_row: int) -> Arrays:
        names = [name for name in table.column_names if not name.startswith("__index_level_")]
        flat = not any(pa.types.is_nested(field.type) for field in table.schema)
        return Arrays(str(path), names, lambda name: _from_arrow(table[name]), flat, first_row)

    with _reading(path, errors=(pa.ArrowException,)), path.open("rb") as stream:
        file = parquet.ParquetFile(stream, buffer_size=1 << 18, pre_buffer=False)
        if not in_parts or not file.metadata.num_rows:
            yield as_arrays(file.read(use_threads=False), 0)
            return
        group, first_row = file.metadata.row_group(0), 0
        row_bytes = max(group.total_byte_size // max(group.num_rows, 1), 8 * group.num_columns)
        for batch in file.iter_batches(max(1, PART_BYTES // row_bytes), use_threads=False):
            yield as_arrays(batch, first_row)
            first_row += len(batch)


def _from_arrow(column: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return column.to_numpy(zero_copy_only=False)


def _arrays(
    path: Path, openers: Mapping[str, Opener], load: Callable[[str], Array], in_parts: bool
) -> Iterator[Arrays]:
    with ExitStack() as stack:
        with _reading(path):
            streams = {name: stack.enter_context(opener()) for name, opener in openers.items()}
            headers = {name: _header(stream) for name, stream in streams.items()}
        tabular = all(len(header.shape) == 1 for header in headers.values()) and _no_x(headers)
        lengths = {header.shape[:1] for header in headers.values()}
        step = max(1, PART_BYTES // max(1, sum(header.row_bytes for header in headers.values())))
        if not in_parts or len(lengths) != 1 or (count := sum(lengths.pop())) <= step:
            yield Arrays(str(path), headers, load, tabular)
            return
        whole = cache(load)

        def rows(start: int, name: str) -> Array:
            header, size = headers[name], min(step, count - start)
            if header.fortran_order or header.dtype.hasobject:
                return whole(name)[start : start + size]
            with _reading(path):
                streams[name].seek(header.start + start * header.row_bytes)
                data = bytearray(streams[name].read(size * header.row_bytes))
                return np.frombuffer(data, header.dtype).reshape(size, *header.shape[1:])

        for start in range(0, count, step):
            yield Arrays(str(path), headers, partial(rows, start), tabular, start)


def _header(stream: IO[bytes]) -> _NpyHeader:
    read = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    return _NpyHeader(*read(stream), stream.tell())


def _mapped(path: Path) -> Array:
    with _reading(path, path.stem):
        with path.open("rb") as stream:
            _header(stream)
        return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


def _no_x(names: Mapping[str, object]) -> bool:
    return "x" not in map(fold, names)


@contextmanager
def _reading(path: Path, name: str = "", errors: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    unreadable: tuple[type[Exception], ...] = (ValueError, OSError, KeyError, *DAMAGE, *errors)
    try:
        yield
    except unreadable as error:
        if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
            raise cannot_read(path, error) from None
        if "Object arrays" in str(error) or "Python objects" in str(error):
            raise NightroundError(
                f"{path}: {name!r} holds Python objects, and loading those could run code. Save text with "
                'np.asarray(values, str) and numbers with .astype("float32"). Pad records of unequal '
                "length, and add `lengths`."
            ) from None
        kind = path.suffix or ".npy"
        raise NightroundError(f"{path} is damaged, or is not in the {kind} format. Save it again.") from None


def _memory_bytes() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
