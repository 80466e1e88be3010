"""The recipe's keys. docs/formats/recipe.md describes each."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from nightround.alarms import ALARMS
from nightround.metrics import METRICS, Error
from nightround.tasks import TASKS
from nightround.tasks.names import plain
from nightround_models.recipe.values import (
    LONGEST_NAME,
    Advice,
    Data,
    File,
    ModelOrFunction,
    Name,
    Names,
    PerPart,
    Positions,
    Share,
    TaskName,
    Text,
    as_list,
    distinct,
    numbers_in,
    one_line,
)

ONLY_OUTPUT = "output"  # the name of an output that has no table of its own
MOST_GROUPS = 32


class Keys(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class SourceKeys(Keys):
    """How to read one output from one model."""

    tensor: str | None = None
    tensor_columns: Positions = ()
    logits: bool | None = None
    classes: Names = ()


class OutputKeys(SourceKeys):
    task: TaskName | None = None
    tolerances: dict[str, PerPart] = {}
    """By metric, gathered from `tolerance` and each `METRIC_tolerance`."""
    unit: Annotated[str, Field(max_length=LONGEST_NAME), BeforeValidator(one_line)] = ""
    label: Names = ()
    answer: Names = ()
    positive: Text | None = None
    threshold: PerPart | None = None

    @model_validator(mode="before")
    @classmethod
    def _gather_tolerances(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        metrics = tolerance_keys()
        given = {metrics[key]: value for key, value in keys.items() if key in metrics and value is not None}
        others = {key: value for key, value in keys.items() if key not in metrics}
        return others | {"tolerances": given} if given else others


class InputKeys(Keys):
    modality: Text | None = None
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
    milliseconds_per_record: float | None = Field(None, gt=0)
    megabytes: float | None = Field(None, gt=0)
    epochs: int | None = Field(None, gt=0)
    backbone: File | None = None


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
    certified: ModelOrFunction | None = None
    reference: Data
    train: Data | None = None
    train_share: Share | None = None
    """Of the reference's subjects, set aside in place of `train`."""
    verifiers: Annotated[tuple[VerifierKeys, ...], BeforeValidator(as_list)] = ()
    outputs: dict[Name, OutputKeys] = {}
    inputs: dict[str, InputKeys] = {}
    columns: ColumnKeys = ColumnKeys()
    groups: Annotated[tuple[Name, ...], BeforeValidator(as_list)] = ()
    divergence_limit: float | None = Field(None, gt=1)
    pool: int = Field(11, ge=11, le=10_000)
    sessions_between_false_alarms: int = Field(10_000, ge=100, le=10**9)
    alarms: dict[str, AlarmKeys] = {}
    seed: int = Field(0, ge=0, lt=2**32)
    training: TrainingKeys = TrainingKeys()
    generalize: Names = ()
    sudo: SudoKeys = SudoKeys()
    revision: RevisionKeys = RevisionKeys()

    @property
    def output_keys(self) -> dict[str, OutputKeys]:
        tables = self.outputs or {ONLY_OUTPUT: OutputKeys()}
        return {
            name: _with_defaults(table, self).model_copy(
                update={"tolerances": self.tolerances | table.tolerances}
            )
            for name, table in tables.items()
        }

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
        distinct(tuple(map(plain, groups)))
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
        if unknown := [name for name in self.alarms if name not in ALARMS]:
            yield f"There is no alarm {unknown[0]!r}. Use one of: {', '.join(ALARMS.by_name)}"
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


def tolerance_key(metric: str) -> str:
    return {Error.name: "tolerance"}.get(metric, f"{metric}_tolerance")


def tolerance_keys() -> dict[str, str]:
    """The metric of each key."""
    return {tolerance_key(name): name for name in METRICS.by_name}


def _output_problems(keys: OutputKeys) -> Iterator[str]:
    if not keys.tolerances:
        yield "`tolerance` is missing. Set it to the extra error that the risk file tolerates"
    if keys.task is None:
        yield f"`task` is missing. Set it to one of {', '.join(TASKS.by_name)}"
        return
    task = TASKS[keys.task]
    if keys.logits and not task.probabilities:
        yield f"A {task.name} has no logits. Remove `logits`"
    if keys.positive is not None and not task.exclusive:
        yield f"A {task.name} has no positive class. Remove `positive`"
    tolerances = {tolerance_key(metric): value for metric, value in keys.tolerances.items()}
    for key, value in {**tolerances, "threshold": keys.threshold}.items():
        if task.probabilities and not all(0 < each < 1 for each in numbers_in(value)):
            yield f"`{key}` lies between 0 and 1 for a {task.name}: 5% is 0.05. Correct it"
        elif key in tolerances and min(numbers_in(value), default=0) <= 0:
            yield f"`{key}` must be above 0. Correct it"


Table = TypeVar("Table", bound=Keys)


def _with_defaults(table: Table, defaults: Keys) -> Table:
    inherited = set(type(table).model_fields) - table.model_fields_set
    return table.model_copy(update={key: getattr(defaults, key) for key in inherited})
