"""What a bundle says about its outputs and how to call each model."""

from collections.abc import Collection
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from nightround.stats.tasks import Kind, Task

YES_AND_NO = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class OutputSpec(Spec):
    """One output of the certified model; `nightround.stats.tasks` gives its form."""

    name: str
    kind: Kind
    width: int = Field(ge=1)
    classes: tuple[str, ...] = ()
    """The name of each class or label, in the order of the columns."""
    codes: tuple[str, ...] = ()
    """What else files and the model call each class, such as 0 and 1 beside "alive" and "dead"."""
    certified_order: tuple[int, ...] = ()
    """The certified model's column for each class, where its order is not this one."""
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

    def class_indices(self, labels: Collection[str]) -> dict[str, int]:
        """The column of each label that means a class. Labels are read all as names or all as codes."""
        by_name = match_classes(labels, self.classes or tuple(map(str, range(self.width))))
        return max(by_name, match_classes(labels, self.codes), key=len)


def match_classes(labels: Collection[str], classes: tuple[str, ...]) -> dict[str, int]:
    """The position of each label found among the classes, whatever its case, and with 1.0 the same as 1."""

    def key(text: str) -> str:
        return YES_AND_NO.get(plain(text), plain(text)) if len(classes) == 2 else plain(text)

    exact = {name: position for position, name in enumerate(classes)}
    alike = {key(name): position for name, position in exact.items()}
    found = {label: exact.get(label, alike.get(key(label))) for label in labels}
    return {label: position for label, position in found.items() if position is not None}


def plain(text: str) -> str:
    """One spelling for a name or a whole number, however a spreadsheet has saved it."""
    text = " ".join(text.casefold().split())
    whole, _, decimals = text.replace(",", ".").partition(".")
    if decimals in ("", "0", "00") and "_" not in whole:
        with suppress(ValueError):
            return str(int(whole))
    return text


class OutputSource(Spec):
    """Where one model keeps an output, and how it becomes the form of its `OutputSpec`."""

    tensor: str
    part: tuple[int, ...] = ()
    """The tensor's columns that belong to this output, where it holds several."""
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
    shapes: dict[str, tuple[int, ...]] = {}
    """By the model's own input name: the shape to feed, where it is not ours behind a batch axis."""


class Columns(Spec):
    """What the maker's data files call things, so that later files can be read from the bundle alone."""

    inputs: tuple[str, ...] = ()
    """A table's columns, in the order in which they fill the model's inputs."""
    labels: dict[str, tuple[str, ...]] = {}
    """By output name."""
    session: str = "session"
    subject: str = "subject"
    site: str = "site"
    group: str = "group"
    lengths: str = "lengths"
    groups: tuple[str, ...] = ()
    """The declared subgroups, as the recipe spells them."""

    @property
    def roles(self) -> tuple[str, ...]:
        """The names of all that is not an input."""
        labels = [name for names in self.labels.values() for name in names] or ["y"]
        return (*labels, self.session, self.subject, self.site, self.group, self.lengths)
