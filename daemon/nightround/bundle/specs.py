"""What a bundle says about its inputs, its outputs and how to call each model."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from nightround.stats.tasks import Kind, Task


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class InputSpec(Spec):
    """One input of the certified model, without its batch axis."""

    name: str
    dtype: str = "float32"
    shape: tuple[int | None, ...]
    """None marks the one axis along which records may differ in length."""
    channel_axis: int | None = 0
    """The axis of columns, sensors or keypoints, along which a suspect is named. None if there is none."""
    channel_names: tuple[str, ...] = ()

    def fits(self, shape: tuple[int, ...]) -> bool:
        return len(shape) == len(self.shape) and all(
            size > 0 and wanted in (None, size) for wanted, size in zip(self.shape, shape, strict=True)
        )


class OutputSpec(Spec):
    """One output of the certified model; `nightround.stats.tasks` gives its form."""

    name: str
    kind: Kind
    width: int = Field(ge=1)
    classes: tuple[str, ...] = ()
    """The name of each class or label, in the order of the columns."""
    positive: int = 1
    """The class that sensitivity and specificity refer to."""
    threshold: float | None = None
    unit: str = ""
    tolerance: float = Field(gt=0)
    sensitivity_tolerance: float | None = Field(None, gt=0, lt=1)
    specificity_tolerance: float | None = Field(None, gt=0, lt=1)

    @property
    def task(self) -> Task:
        return Task(self.kind, self.threshold)


class OutputSource(Spec):
    """Where one model keeps an output, and how it becomes the form of its `OutputSpec`."""

    tensor: str
    activation: Literal["none", "softmax", "sigmoid"] = "none"
    columns: tuple[int, ...] | None = None
    """The tensor's column for each of our classes, where the order differs."""
    keys: tuple[str, ...] = ()
    """For a ZipMap: its keys, as text, in the order of the tensor's columns."""


class ModelSpec(Spec):
    file: str
    inputs: dict[str, str]
    """Our input's name for each of the model's own."""
    outputs: dict[str, OutputSource]
    """By our output's name."""
    one_at_a_time: bool = False
    """The export has a fixed batch of one."""
