"""Reads a batch of late outcomes as a socket receives it. No message quotes a value."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from nightround.bundle.manifest import Manifest
from nightround.bundle.outputs import canonical
from nightround.bundle.specs import OutputSource, OutputSpec
from nightround.errors import NightroundError
from nightround.scoring.admission import NO_GROUP, group_index
from nightround.stats.arrays import Array, Bools, Floats, Ints
from nightround.tasks import Task


@dataclass(frozen=True)
class OutcomePairs:
    """A row per record, in the forms of `nightround.tasks`."""

    output: int
    predictions: Floats
    labels: Array
    group: Ints
    session: Ints

    def __getitem__(self, rows: Bools) -> "OutcomePairs":
        return OutcomePairs(
            self.output, self.predictions[rows], self.labels[rows], self.group[rows], self.session[rows]
        )

    @property
    def sessions(self) -> int:
        return len(np.unique(self.session))


def read_pairs(
    manifest: Manifest,
    output: str | None,
    certified: Sequence[Any],
    observed: Sequence[Any],
    groups: Sequence[str | None] | None,
) -> OutcomePairs:
    names = [spec.name for spec in manifest.outputs]
    if output not in names and (output is not None or len(names) > 1):
        raise NightroundError(f"Say which output these outcomes are for: {', '.join(names)}.")
    index = names.index(output) if output else 0
    if not certified or len(observed) != len(certified) or len(groups or certified) != len(certified):
        raise NightroundError("A batch needs a certified output and an outcome for each case.")
    known = {name: group_index(name, manifest) for name in set(groups or ())}
    if None in known.values():
        raise NightroundError(
            f"A group is not one of the bundle's. Use {', '.join(manifest.groups)} or none."
        )
    spec = manifest.outputs[index]
    return OutcomePairs(
        index,
        _predictions(certified, manifest.certified.outputs[spec.name], spec),
        _labels(observed, spec.task),
        np.array([known[name] for name in groups]) if groups else np.full(len(observed), NO_GROUP),
        np.arange(len(observed)),
    )


def _predictions(certified: Sequence[Any], source: OutputSource, spec: OutputSpec) -> Floats:
    """In the model's own order of columns, as for `record`. Probabilities may stand in for its logits."""
    for activation in dict.fromkeys(["none", source.activation]):
        with suppress(ValueError, TypeError, LookupError, OverflowError):
            if named := isinstance(certified[0], dict):
                raw = np.array([_in_class_order(case, spec.task) for case in certified], float)
            else:
                raw = np.array(certified, float)
            form = OutputSource(tensor="") if named else source
            predictions = canonical(raw, form.model_copy(update={"activation": activation}), spec)
            if spec.task.well_formed(predictions).all():
                return predictions
    raise NightroundError(f"A certified output cannot be read. Each needs {spec.task.prediction_form}.")


def _in_class_order(case: dict[str, Any], task: Task) -> list[Any]:
    return [case[name] for name in _ordered(tuple(case), task)]


@lru_cache(maxsize=1)
def _ordered(names: tuple[str, ...], task: Task) -> list[str]:
    by_column = {column: name for name, column in task.class_indices(names).items()}
    return [by_column[column] for column in range(task.width)]


def _labels(observed: Sequence[Any], task: Task) -> Array:
    try:
        return task.parse_labels(np.array(observed))
    except ValueError:  # a LabelError, or cases that differ in length
        raise NightroundError(f"An outcome cannot be read. Each must be {task.label_form}.") from None
