"""The kinds of value in a recipe, and the ways in which people write them."""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FiniteFloat,
    PlainValidator,
    TypeAdapter,
    ValidationInfo,
)

from nightround.tables import fold
from nightround.tasks import TASKS, Classification
from nightround_models.intake.data.arrays import InMemory

LONGEST_NAME = 40
LONGEST_ADVICE = 160  # two lines of the technician's screen
TASK_SPELLINGS = dict.fromkeys(("binary", "multiclass"), Classification.name)


def one_line(value: Any) -> Any:
    if isinstance(value, bool | int | float):
        return str(value)
    if isinstance(value, str) and not (value := " ".join(value.split())).isprintable():
        raise ValueError("has a control character. Use plain text")
    return value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"names {repeated[0]!r} twice. Give each name once")
    return names


def _task(value: Any) -> Any:
    names = {fold(name): name for name in TASKS.by_name} | TASK_SPELLINGS
    if fold(str(value)) not in names:
        raise ValueError(f"cannot be {value!r:.60}. Use one of: {', '.join(TASKS.by_name)}")
    return names[fold(value)]


def _beside_recipe(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str | Path) or not str(value).strip():
        raise ValueError("should be the path of a file, in quotation marks")
    if not str(value).isprintable():  # TOML has read the \t of "data\train.npz" as a tab
        raise ValueError("has a backslash, which TOML reads as an escape. Write / between folders")
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / Path(str(value).strip().replace("\\", "/")).expanduser()


def _data(value: Any, info: ValidationInfo) -> Path | InMemory:
    if isinstance(value, Mapping):
        value = {
            name: _beside_recipe(each, info) if isinstance(each, str | Path) else each
            for name, each in value.items()
        }
    if isinstance(value, InMemory) or hasattr(value, "keys") or hasattr(value, "shape"):
        return InMemory.of(value, f"`{info.field_name}`")
    return _beside_recipe(value, info)


def _model(value: Any, info: ValidationInfo) -> Any:
    return value if callable(value) else _beside_recipe(value, info)


def _per_part(value: Any) -> Any:
    """A number, a list of them, or a table of them by name."""
    if isinstance(value, Mapping):
        return {str(name): _NUMBER.validate_python(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return tuple(map(_NUMBER.validate_python, value))
    return _NUMBER.validate_python(value)


def numbers_in(value: float | tuple[float, ...] | dict[str, float] | None) -> tuple[float, ...]:
    if isinstance(value, dict):
        return tuple(value.values())
    return () if value is None else tuple(as_list(value))


_NUMBER = TypeAdapter(FiniteFloat)

Text = Annotated[str, Field(min_length=1), BeforeValidator(one_line)]
Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME), BeforeValidator(one_line)]
Advice = Annotated[str, Field(max_length=LONGEST_ADVICE), BeforeValidator(one_line)]
Names = Annotated[tuple[Text, ...], BeforeValidator(as_list), AfterValidator(distinct)]
Positions = Annotated[tuple[Annotated[int, Field(ge=0)], ...], BeforeValidator(as_list)]
Share = Annotated[float, Field(gt=0, lt=1)]
File = Annotated[Path, BeforeValidator(_beside_recipe)]
Data = Annotated[Path | InMemory, PlainValidator(_data)]
ModelOrFunction = Annotated[Path | Callable[..., Any], PlainValidator(_model)]
TaskName = Annotated[str, BeforeValidator(_task)]
PerPart = Annotated[float | tuple[float, ...] | dict[str, float], PlainValidator(_per_part)]
"""For the whole output, or for each of its labels or structures: in their order, or by name."""
