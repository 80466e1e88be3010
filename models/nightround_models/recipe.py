"""The recipe: what the ML engineer tells `nightround build`. docs/formats/recipe.md describes each key."""

import difflib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from nightround.errors import NightroundError
from nightround.stats.tasks import Kind
from nightround.tables import fold
from nightround.toml_file import read_toml
from nightround.vocabulary import AlarmName

ONLY_OUTPUT = "output"  # the name of an output that has no table of its own
LONGEST_NAME = 40
LONGEST_ADVICE = 160  # two lines of the technician's screen
MOST_GROUPS = 32
TASK_SPELLINGS = {"binary": "classification", "multiclass": "classification"}


def _one_line(value: Any) -> Any:
    if isinstance(value, bool | int | float):
        return str(value)
    if isinstance(value, str) and not (value := " ".join(value.split())).isprintable():
        raise ValueError("has a control character. Use plain text")
    return value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"names {repeated[0]!r} twice. Give each name once")
    return names


def _task(value: Any) -> Any:
    return TASK_SPELLINGS.get(fold(value), fold(value)) if isinstance(value, str) else value


def _beside_recipe(value: Any, info: ValidationInfo) -> Path:
    if not isinstance(value, str | Path) or not str(value).strip():
        raise ValueError("should be the path of a file, in quotation marks")
    if not str(value).isprintable():  # TOML has read the \t of "data\train.npz" as a tab
        raise ValueError("has a backslash, which TOML reads as an escape. Write / between folders")
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / Path(str(value).strip().replace("\\", "/")).expanduser()


Text = Annotated[str, Field(min_length=1), BeforeValidator(_one_line)]
Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME), BeforeValidator(_one_line)]
Advice = Annotated[str, Field(max_length=LONGEST_ADVICE), BeforeValidator(_one_line)]
Names = Annotated[tuple[Text, ...], BeforeValidator(_listed), AfterValidator(_distinct)]
Positions = Annotated[tuple[Annotated[int, Field(ge=0)], ...], BeforeValidator(_listed)]
Share = Annotated[float, Field(gt=0, lt=1)]
File = Annotated[Path, BeforeValidator(_beside_recipe)]


class Keys(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SourceKeys(Keys):
    """How to read one output from one model."""

    tensor: str | None = None
    tensor_columns: Positions = ()
    logits: bool | None = None
    classes: Names = ()


class OutputKeys(SourceKeys):
    task: Annotated[Kind, BeforeValidator(_task)] | None = None
    tolerance: float | None = Field(None, gt=0)
    unit: Annotated[str, Field(max_length=LONGEST_NAME), BeforeValidator(_one_line)] = ""
    label: Names = ()
    positive: Text | None = None
    threshold: float | None = None
    sensitivity_tolerance: Share | None = None
    specificity_tolerance: Share | None = None


class InputKeys(Keys):
    channels: Names = ()
    channel_axis: int | Literal["none"] | None = None
    length_axis: int | None = None


class VerifierKeys(SourceKeys):
    path: File
    name: Name | None = None
    inputs: dict[str, str] = {}
    """The certified model's name for each of the verifier's inputs."""
    outputs: dict[str, SourceKeys] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_path_alone(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str | Path) else value

    def source_keys(self, output: str) -> SourceKeys:
        return _with_defaults(self.outputs.get(output, SourceKeys()), self)


class ColumnKeys(Keys):
    """What the data files call things, where they depart from the usual names."""

    inputs: Names = ()
    label: Names = ()
    session: Text | None = None
    subject: Text | None = None
    site: Text | None = None
    group: Text | None = None
    lengths: Text | None = None


class AlarmKeys(Keys):
    contact: Advice = ""
    action: Advice = ""


class TrainingKeys(Keys):
    """What the trained verifiers together may cost the device."""

    milliseconds_per_record: float = Field(20, gt=0)
    megabytes: float = Field(20, gt=0)


class SudoKeys(Keys):
    features: str | None = None
    """ "inputs", "projection" or the name of an embedding tensor; None leaves the choice to their size."""
    output: str | None = None
    cutoff: Share | None = None

    @property
    def embedding(self) -> str | None:
        return None if self.features in ("inputs", "projection") else self.features


class RevisionKeys(Keys):
    regret_budget: Share = 0.1
    """As a share of the certified model's log loss on the reference."""


class Recipe(OutputKeys, InputKeys):
    """The keys of an output or an input may stand at the top, where they serve for every one."""

    name: Name
    certified: File
    reference: File
    train: File | None = None
    train_share: Share | None = None
    """Of the reference's subjects, set aside in place of `train`."""
    verifiers: Annotated[tuple[VerifierKeys, ...], BeforeValidator(_listed)] = ()
    outputs: dict[Name, OutputKeys] = {}
    inputs: dict[str, InputKeys] = {}
    columns: ColumnKeys = ColumnKeys()
    groups: Annotated[tuple[Name, ...], BeforeValidator(_listed)] = ()
    divergence_limit: float | None = Field(None, gt=1)
    pool: int = Field(11, ge=11, le=10_000)
    sessions_between_false_alarms: int = Field(10_000, ge=100, le=10**9)
    alarms: dict[AlarmName, AlarmKeys] = {}
    seed: int = Field(0, ge=0, lt=2**32)
    training: TrainingKeys = TrainingKeys()
    generalize: Names = ()
    sudo: SudoKeys = SudoKeys()
    revision: RevisionKeys = RevisionKeys()

    @property
    def output_keys(self) -> dict[str, OutputKeys]:
        tables = self.outputs or {ONLY_OUTPUT: OutputKeys()}
        return {name: _with_defaults(table, self) for name, table in tables.items()}

    def input_keys(self, name: str) -> InputKeys:
        return _with_defaults(self.inputs.get(name, InputKeys()), self)

    def place_of(self, output: str) -> str:
        """Where a message should send the reader to change an output's keys."""
        return f"under [outputs.{output}]" if self.outputs else "at the top of the recipe"

    @field_validator("groups")
    @classmethod
    def _few_and_distinct(cls, groups: tuple[str, ...]) -> tuple[str, ...]:
        if len(groups) > MOST_GROUPS:
            raise ValueError(f"has {len(groups)} names. Declare at most {MOST_GROUPS}")
        _distinct(tuple(group.casefold() for group in groups))
        return groups

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if problems := list(self._problems()):
            raise ValueError("\n".join(problems))
        return self

    def _problems(self) -> Iterator[str]:
        outputs = self.output_keys
        for name, keys in outputs.items():
            yield from (f"{problem} {self.place_of(name)}" for problem in _output_problems(keys))
        if self.train and self.train_share:
            yield "`train_share` stands in for `train`. Remove one of them"
        trains = self.train or self.train_share
        if not trains and not self.verifiers:
            yield 'There is nothing to verify with. Add `train = "FILE"`, `verifiers = ["FILE.onnx"]` or both'
        if not trains and self.generalize:
            yield "`generalize` trains verifiers. Add `train`, or remove it"
        if self.columns.label and len(outputs) > 1:
            yield "There are several outputs. Move `label` from [columns] into each [outputs.NAME]"
        for named in (self.sudo.output, *(name for keys in self.verifiers for name in keys.outputs)):
            if named is not None and named not in outputs:
                yield f"There is no output {named!r}. Use one of: {', '.join(outputs)}"


def _output_problems(keys: OutputKeys) -> Iterator[str]:
    if keys.task is None:
        yield '`task` is missing. Set it to "classification", "multilabel" or "regression"'
    if keys.tolerance is None:
        yield "`tolerance` is missing. Set it to the extra error that the risk file tolerates"
    if keys.task == "regression" and keys.logits:
        yield "A regression has no logits. Remove `logits`"
    if keys.task in ("classification", "multilabel"):
        for key in ("tolerance", "threshold"):
            if (value := getattr(keys, key)) is not None and not 0 < value < 1:
                yield f"`{key}` lies between 0 and 1 for a classifier: 5% is 0.05. Correct it"
    if keys.task in ("regression", "multilabel"):
        for key in ("positive", "sensitivity_tolerance", "specificity_tolerance"):
            if getattr(keys, key) is not None:
                yield f'`{key}` needs task = "classification". Remove it'


Table = TypeVar("Table", bound=Keys)


def _with_defaults(table: Table, defaults: Keys) -> Table:
    inherited = set(type(table).model_fields) - table.model_fields_set
    return table.model_copy(update={key: getattr(defaults, key) for key in inherited})


def read_recipe(path: Path | str) -> Recipe:
    path = Path(path)
    try:
        return Recipe.model_validate(read_toml(path), context={"folder": path.parent})
    except ValidationError as error:
        misspelt = [detail for detail in error.errors() if detail["type"] == "extra_forbidden"]
        lines = [line for detail in misspelt or error.errors() for line in _explain(detail).splitlines()]
        raise NightroundError("\n".join(f"{path}: {line.rstrip('.')}." for line in lines[:10])) from None


def _explain(detail: ErrorDetails) -> str:
    place = [str(step) for step in detail["loc"] if isinstance(step, str) and step != "[key]"]
    key = f"`{'.'.join(place)}` " if place else ""
    if detail["type"] == "extra_forbidden":
        return f"{key}is not a key of the recipe. {_nearest_key(place)}"
    if detail["type"] == "missing":
        return f"{key}is missing. Add it."
    if detail["type"] == "value_error":
        return f"{key}{detail['ctx']['error']}"
    return f"{key}cannot be {detail['input']!r:.60}. {detail['msg'].replace('Input', 'It', 1)}"


def _nearest_key(place: list[str]) -> str:
    *tables, key = place
    known = list(_keys_of(tables[0] if tables else None).model_fields)
    if tables and key in Recipe.model_fields:
        return "Move it above the first [table]."
    for table in Recipe.model_fields:
        if not tables and _keys_of(table) is not Recipe and key in _keys_of(table).model_fields:
            return f"It belongs under [{table}]."
    nearest = difflib.get_close_matches(key.casefold(), known, n=1)
    return f"Write `{nearest[0]}` if you meant that." if nearest else f"Use one of: {', '.join(known)}."


def _keys_of(table: str | None) -> type[Keys]:
    annotation = Recipe.model_fields[table].annotation if table else None
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Keys)), Recipe)
