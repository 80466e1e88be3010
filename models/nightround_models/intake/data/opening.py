"""Opens data of any kind."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, Union

from nightround.errors import NightroundError
from nightround_models.intake.data.arrays import InMemory
from nightround_models.intake.data.binary import open_memory, read_npy, read_npz, read_parquet
from nightround_models.intake.data.files import DataFile
from nightround_models.intake.data.sheets import read_csv

if TYPE_CHECKING:
    import pandas as pd

Data: TypeAlias = Union[Path, str, "pd.DataFrame", Mapping[str, Any], InMemory]

READERS = {".npz": read_npz, ".npy": read_npy, ".parquet": read_parquet, ".pq": read_parquet}
OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".mat", ".h5", ".hdf5", ".pkl", ".pt", ".json")


def open_data(data: Data, wanted: Collection[str] = ()) -> DataFile:
    """`wanted` names columns that a CSV may have, which tells its header from a title."""
    (file,) = open_parts(data, wanted, in_parts=False)
    return file


def open_parts(data: Data, wanted: Collection[str], in_parts: bool = True) -> Iterator[DataFile]:
    """A few megabytes at a time. A part can be read only until the next is asked for."""
    if not isinstance(data, Path | str):
        return iter([open_memory(InMemory.of(data, "The data"))])
    path = Path(data)
    if path.suffix.lower() in OTHER_FORMATS:
        raise NightroundError(f"Cannot read {path}. Save the data as CSV, Parquet, .npz or .npy.")
    reader = read_npy if path.is_dir() else READERS.get(path.suffix.lower())
    return reader(path, in_parts) if reader else read_csv(path, wanted, in_parts)
