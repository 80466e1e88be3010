"""What a bundle says about its outputs and how to call each model."""

from pydantic import BaseModel, ConfigDict, Field

from nightround.bundle.categories import Categories
from nightround.tasks import TASKS, Activation, Task


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class OutputSpec(Spec):
    """One output of the certified model. `nightround.tasks.Task` describes the fields that it shares."""

    name: str
    kind: str
    width: int = Field(ge=1)
    classes: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()
    certified_order: tuple[int, ...] = ()
    """The certified model's column for each class, where its order is not this one."""
    positive: int = 1
    """The class that sensitivity and specificity refer to."""
    threshold: float | None = None
    thresholds: tuple[float, ...] = ()
    """For each label or structure, in place of `threshold`."""
    unit: str = ""
    mask_shape: tuple[int, ...] = ()
    background: bool = False
    tolerance: float = Field(gt=0)
    """Of the error: the mean where each part has its own, and a usual one where the recipe has none."""
    tolerances: dict[str, tuple[float, ...]] = {}
    """All that the recipe gives, by metric: one for the output, or one for each label or structure."""

    @property
    def task(self) -> Task:
        return TASKS[self.kind](
            width=self.width,
            classes=self.classes,
            codes=self.codes,
            threshold=self.thresholds or self.threshold,
            unit=self.unit,
            mask_shape=self.mask_shape,
            background=self.background,
        )


class OutputSource(Spec):
    """Where one model keeps an output, and how it becomes the form of its `OutputSpec`."""

    tensor: str
    part: tuple[int, ...] = ()
    """The tensor's columns that belong to this output, where it holds several."""
    activation: Activation = "none"
    columns: tuple[int, ...] | None = None
    """The tensor's column for each of our classes, where the order differs."""
    keys: tuple[str, ...] = ()
    """For a ZipMap: its keys, as text, in the order of the tensor's columns."""
    decisions: bool = False
    """The tensor holds the answer as a label would, with no probabilities."""
    channels_last: bool = False
    """For masks: the tensor's last axis is that of the structures."""


class ModelSpec(Spec):
    file: str
    """Empty for a closed model."""
    inputs: dict[str, str]
    """Our input's name for each of the model's own."""
    outputs: dict[str, OutputSource]
    """By our output's name."""
    one_at_a_time: bool = False
    """The export has a fixed batch of one, or a record's answer would depend on the others in its batch."""
    shapes: dict[str, tuple[int, ...]] = {}
    """By the model's own input name: the shape to feed, where it is not ours behind a batch axis."""
    categories: dict[str, Categories] = {}
    """By the model's own input name, where it takes text."""


class Columns(Spec):
    """What the maker's data files call things, so that later files can be read from the bundle alone."""

    inputs: tuple[str, ...] = ()
    """A table's columns, in the order in which they fill the model's inputs."""
    labels: dict[str, tuple[str, ...]] = {}
    """By output name."""
    answers: dict[str, tuple[str, ...]] = {}
    """By output name, where files hold what the deployed model answered."""
    categories: dict[str, Categories] = {}
    """By input name, where it holds text."""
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
        answers = [name for names in self.answers.values() for name in names]
        return (*labels, *answers, self.session, self.subject, self.site, self.group, self.lengths)
