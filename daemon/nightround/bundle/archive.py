"""Stores dataclasses of arrays and numbers as .npz, by their type annotations. Nothing is pickled."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from itertools import count
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from nightround.errors import NightroundError
from nightround.stats.arrays import Array

T = TypeVar("T")


def pack(value: object, compressed: bool = True) -> bytes:
    buffer = io.BytesIO()
    save = np.savez_compressed if compressed else np.savez
    save(buffer, allow_pickle=False, **dict(_flatten(value, "")))
    return buffer.getvalue()


def unpack(kind: type[T], packed: bytes) -> T:
    return restore(kind, read_arrays(packed))


def read_arrays(packed: bytes) -> dict[str, Array]:
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        return dict(arrays)


def restore(kind: type[T], arrays: Mapping[str, Array]) -> T:
    """Raises NightroundError if a field without a default is missing."""
    restored: T = _restore(kind, arrays, "")
    return restored


def _flatten(value: object, path: str) -> Iterator[tuple[str, Array]]:
    if is_dataclass(value):
        for field in fields(value):
            yield from _flatten(getattr(value, field.name), f"{path}{field.name}.")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _flatten(item, f"{path}{index}.")
    elif value is not None:
        yield path.removesuffix("."), np.asarray(value)


def _restore(kind: Any, arrays: Mapping[str, Array], path: str) -> Any:
    def present(prefix: str) -> bool:
        return any(f"{name}.".startswith(prefix) for name in arrays)

    if get_origin(kind) is UnionType:
        return _restore(get_args(kind)[0], arrays, path) if present(path) else None
    if get_origin(kind) is list:
        length = next(index for index in count(1) if not present(f"{path}{index}."))  # none is stored empty
        return [_restore(get_args(kind)[0], arrays, f"{path}{index}.") for index in range(length)]
    if isinstance(kind, type) and is_dataclass(kind):
        stored = [
            field.name
            for field in fields(kind)
            if present(f"{path}{field.name}.") or field.default is field.default_factory is MISSING
        ]
        return kind(**{name: _restore(_hints(kind)[name], arrays, f"{path}{name}.") for name in stored})
    if (name := path.removesuffix(".")) not in arrays:
        raise NightroundError(
            f"The bundle lacks `{name}`, so another release of Nightround built it. "
            "Rebuild it with this release's `nightround build`."
        )
    array = arrays[name]
    return array.item() if kind in (bool, int, float, str) else array


@cache
def _hints(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)
