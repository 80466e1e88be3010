"""What an output means. Each task is one class in one file, found through `TASKS`."""

from nightround.registry import Registry
from nightround.tasks.base import Activation, LabelError, Task
from nightround.tasks.classification import Classification
from nightround.tasks.formatting import format_error
from nightround.tasks.multilabel import Multilabel
from nightround.tasks.regression import Regression
from nightround.tasks.segmentation import Segmentation

TASKS = Registry[Task]("task", Classification, Multilabel, Regression, Segmentation)

__all__ = [
    "TASKS",
    "Activation",
    "Classification",
    "LabelError",
    "Multilabel",
    "Regression",
    "Segmentation",
    "Task",
    "format_error",
]
