"""Reads a batch of late outcomes as the operator's socket receives it. No message quotes a value."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nightround.bundle.manifest import Manifest
from nightround.bundle.outputs import canonical, well_formed
from nightround.bundle.specs import OutputSource, OutputSpec, match_classes
from nightround.errors import NightroundError
from nightround.scoring.admission import group_index
from nightround.stats.arrays import Array, Floats, Ints

AS_GIVEN = OutputSource(tensor="")


@dataclass(frozen=True)
class OutcomePairs:
    """A row per record, in the forms of `nightround.stats.tasks`."""

    output: int
    predictions: Floats
    labels: Array
    group: Ints | None = None
    session: Ints | None = None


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
    indexes = [group_index(name, manifest) for name in groups or ()]
    if None in indexes:
        raise NightroundError(
            f"A group is not one of the bundle's. Use {', '.join(manifest.groups)} or none."
        )
    spec = manifest.outputs[index]
    return OutcomePairs(
        index, _predictions(certified, spec), _labels(observed, spec), np.array(indexes) if groups else None
    )


def _predictions(certified: Sequence[Any], spec: OutputSpec) -> Floats:
    try:
        rows = [_in_class_order(case, spec) if isinstance(case, dict) else case for case in certified]
        predictions = canonical(np.array(rows, float), AS_GIVEN, spec)
        if well_formed(predictions, spec).all():
            return predictions
    except (ValueError, TypeError, LookupError, OverflowError):
        pass
    wanted = {
        "classification": f"a probability for each of {', '.join(spec.classes)}, adding up to 1",
        "multilabel": f"{spec.width} probabilities between 0 and 1",
        "regression": f"{spec.width} finite number(s)",
    }[spec.kind]
    raise NightroundError(f"A certified output cannot be read. Each needs {wanted}.")


def _in_class_order(case: dict[str, Any], spec: OutputSpec) -> list[Any]:
    by_column = {column: case[name] for name, column in spec.class_indices(case).items()}
    return [by_column[column] for column in range(spec.width)]


def _labels(observed: Sequence[Any], spec: OutputSpec) -> Array:
    try:
        if spec.kind == "regression":
            return np.array(observed, float).reshape(len(observed), spec.width)
        text = np.array(observed, object).astype(str).ravel().tolist()
        if spec.kind == "multilabel":
            meaning = match_classes(set(text), ("0", "1"))
            return np.reshape([meaning[each] for each in text], (len(observed), spec.width))
        meaning = spec.class_indices(set(text))
        return np.reshape([meaning[each] for each in text], len(observed))
    except (ValueError, TypeError, LookupError, OverflowError):
        wanted = {
            "classification": f"one of {', '.join(spec.classes)}",
            "multilabel": f"{spec.width} values of 0 or 1",
            "regression": f"{spec.width} number(s)",
        }[spec.kind]
        raise NightroundError(f"An outcome cannot be read. Each must be {wanted}.") from None
