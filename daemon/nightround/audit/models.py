"""Lists the fields of a stored pydantic model from its own definition, so that none can be left out."""

from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel

from nightround.audit.findings import StoredField


def fields_of(model: type[BaseModel], prefix: str = "") -> Iterator[StoredField]:
    """Every field that it can hold, in use or not. A list's items share one name."""
    for name, info in model.model_fields.items():
        yield StoredField(prefix + name, info.description or "")
        for part in _models_in(info.annotation):
            yield from fields_of(part, f"{prefix}{name}.")


def set_pool(fields: list[StoredField], part: str, pools: list[int]) -> None:
    """Notes the smallest of `pools` on the field named `part`, and on all that it holds."""
    for field in fields:
        if f"{field.name}.".startswith(f"{part}."):
            field.smallest_pool = min(pools, default=None)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if not get_args(annotation) and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)
